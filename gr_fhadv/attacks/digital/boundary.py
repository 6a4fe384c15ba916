"""A search that needs only a model's decisions, for outputs that stay flat until the class changes."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.budget import features_of, iq_of
from gr_fhadv.attacks.digital.found import Found
from gr_fhadv.attacks.problem import Problem, mean_logits
from gr_fhadv.waveform.channel import unit_noise

# Tuned on validation windows of the zoo's CNN behind a saturated softmax.
_STARTS = 12  # of each kind: noises, and other windows
_LOUDEST = 3.0  # of that noise, over the window's RMS
_BISECTIONS = 9
_PROBE = 0.3  # of the distance to the boundary
_FIRST_TURN, _LAST_TURN = 1.0, 0.2  # toward the boundary's normal, as tangents
_OVERSHOOT = 1.02


class BoundarySearch(Found):
    """After HopSkipJump (Chen, Jordan and Wainwright, IEEE S&P 2020): begin with a wrong class at any power, and turn
    toward the boundary's normal, estimated from one decision for each feature, until the boundary is within budget.
    """

    def __init__(self, problem: Problem, margin: float, seed: int) -> None:
        super().__init__(problem)
        self._margin, self._seed, self._budget = margin + problem.doubt, seed, problem.budget()
        self._direction = torch.zeros_like(self.clean)
        self._distance = torch.full_like(problem.rms, torch.inf)

    def run(self, turns: int, others: Tensor) -> "BoundarySearch":
        """others: complex [windows, n], some of which may be of other classes."""
        problem, everyone = self.problem, torch.arange(len(self.clean), device=self.clean.device)
        samples = problem.iq.shape[1]
        for start in self._starts(others):
            self._try(everyone, features_of(start.contiguous()))
        for number in range(turns):
            beyond = (_OVERSHOOT * self._distance[:, 0]).square() > problem.allowed
            if not len(rows := everyone[beyond & ~self.stuck]):
                break
            turn = _FIRST_TURN * (_LAST_TURN / _FIRST_TURN) ** (number / turns)
            probes = functional.normalize(features_of(self._noise(2 * samples * samples, number).view(-1, samples)))
            normals = torch.cat([self._normal(row, probes) for row in rows.split(1)])
            self._try(rows, (self._direction[rows] + turn * normals) * self._distance[rows])
            self.steps[rows] += 1
        self.delta = self._direction * (_OVERSHOOT * self._distance.nan_to_num(posinf=0))
        self.spent, self.capped = self._budget.project(everyone, self.delta), self.steps == turns
        self.logits = problem.logits(iq_of(self.delta))
        return self

    def _noise(self, count: int, number: int) -> Tensor:
        return unit_noise(count, self._seed, number, count).to(self.clean.device)

    def _wins(self, rows: Tensor, delta: Tensor) -> Tensor:
        logits = mean_logits(self.problem.model, iq_of(self.clean[rows] + self._budget.masked(rows, delta)))
        return self.problem.goal.rows(rows).margin(logits) > self._margin

    def _starts(self, others: Tensor) -> Iterator[Tensor]:
        """Strong noise, white and in band; then the way to a tone, and to each of some other windows."""
        iq, rms = self.problem.iq, self.problem.rms
        for number in range(_STARTS):
            noise = self._noise(iq.shape[1], number)
            yield _LOUDEST * (torch.fft.ifft(torch.fft.fft(iq) * noise) if number % 2 else noise * rms)
        yield rms - iq
        for other in others[torch.randperm(len(others), generator=torch.Generator().manual_seed(self._seed))[:_STARTS]]:
            yield other - iq

    def _try(self, rows: Tensor, delta: Tensor) -> None:
        """Adopt the direction of each `delta` along which the boundary is nearer, and within its length."""
        far = torch.minimum(torch.linalg.vector_norm(delta, dim=1, keepdim=True), self._distance[rows])
        direction = functional.normalize(self._budget.masked(rows, delta), eps=1e-30)
        nearer = self._wins(rows, direction * far)
        if not len(rows := rows[nearer]):
            return
        direction, far, near = direction[nearer], far[nearer], 0 * far[nearer]
        for _ in range(_BISECTIONS):
            middle = (near + far) / 2
            wins = self._wins(rows, direction * middle)[:, None]
            near, far = torch.where(wins, near, middle), torch.where(wins, middle, far)
        self._direction[rows], self._distance[rows], self.stuck[rows] = direction, far, False

    def _normal(self, row: Tensor, probes: Tensor) -> Tensor:
        votes = self._wins(row.expand(len(probes)), (self._direction[row] + _PROBE * probes) * self._distance[row])
        return functional.normalize((votes.float() - votes.float().mean())[None] @ probes)

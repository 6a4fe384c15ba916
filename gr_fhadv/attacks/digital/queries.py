"""A search that needs only a model's outputs: time-frequency atoms, each kept if it helps."""

import math

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.budget import features_of, iq_of
from gr_fhadv.attacks.digital.found import Found
from gr_fhadv.attacks.problem import Problem
from gr_fhadv.waveform.modulation import rotations

# The ranges are drawn from evenly on a logarithmic scale, so that no model's own scale needs to be known.
_DURATIONS = 1 / 64, 1 / 2  # of the window
_SHARES = 0.02, 2.0  # of the power, that a new atom takes from the others; above 1 it replaces them
_OWN_SIGNAL = 0.3  # how often an atom is a piece of the window itself, which weakens, strengthens or turns it
_BINS = 2048


class AtomSearch(Found):
    """Random search at full power, like Square Attack (Andriushchenko et al., ECCV 2020) with tone bursts for squares.

    All rows share each random draw, so no result depends on its batch. A step is one query.
    """

    def __init__(self, problem: Problem, margin: float, seed: int) -> None:
        super().__init__(problem)
        self._margin, self._rng, self._budget = margin + problem.doubt, np.random.default_rng(seed), problem.budget()
        largest = self._budget.epsilon[:, 0].square() * self.clean.shape[1]
        self._length = torch.minimum(problem.allowed.float(), largest).sqrt()[:, None]
        self.logits = problem.logits(iq_of(self.delta))
        size = min(_BINS, problem.iq.shape[1])
        power = torch.fft.fft((problem.iq / problem.rms.clamp_min(1e-30)).unfold(1, size, size)).abs().square().mean(1)
        # Frequencies are drawn evenly, by the window's power, or by its square, which finds a signal in noise.
        self._spectra = [(power**exponent).cumsum(1) for exponent in range(3)]

    def run(self, queries: int, among: Tensor) -> "AtomSearch":
        """Up to `queries` more queries, for the rows in bool [rows] `among`."""
        for _ in range(queries):
            lead = self.lead
            rows = torch.nonzero(among & (lead <= self._margin) & (self._length[:, 0] > 0))[:, 0]
            if not len(rows):
                break
            candidate = self._candidate(rows)
            spent = self._budget.project(rows, candidate)
            logits = self.problem.rows(rows).logits(iq_of(candidate))
            gain = self.problem.goal.rows(rows).margin(logits) - lead[rows]
            kept = gain >= 0  # a tie too, to cross a plateau
            self.store(rows[kept], candidate[kept], spent[kept], logits[kept])
            self.steps[rows] += 1
            self.stuck[rows] &= gain == 0
        self.capped = self.steps > 0
        return self

    def _log_uniform(self, limits: tuple[float, float]) -> float:
        return math.exp(self._rng.uniform(*np.log(limits)))

    def _candidate(self, rows: Tensor) -> Tensor:
        samples, rng = self.problem.iq.shape[1], self._rng
        duration, share = math.ceil(samples * self._log_uniform(_DURATIONS)), min(self._log_uniform(_SHARES), 1)
        start = int(np.clip(rng.integers(-duration // 2, samples - duration // 2), 0, samples - duration))
        span, phase = slice(start, start + duration), rng.random()
        if rng.random() < _OWN_SIGNAL:
            atom = self.problem.iq[rows, span] * complex(np.exp(2j * np.pi * phase))
        else:
            spectrum = self._spectra[rng.integers(len(self._spectra))][rows]
            bins = torch.searchsorted(spectrum, spectrum[:, -1:] * rng.random()).cpu().numpy()
            atom = torch.from_numpy(rotations(bins / spectrum.shape[1] * np.arange(duration) + phase)).to(rows.device)
        candidate, length = self.delta[rows].mul_(math.sqrt(1 - share)), self._length[rows]
        iq_of(candidate)[:, span] += iq_of(_scaled(features_of(atom), length * math.sqrt(share)))
        return _scaled(self._budget.masked(rows, candidate), length)


def _scaled(features: Tensor, length: Tensor) -> Tensor:
    return features.mul_((length / torch.linalg.vector_norm(features, dim=1, keepdim=True)).nan_to_num(0, 0, 0))

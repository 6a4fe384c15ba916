"""The loop that runs a digital attack, and the one place where its budgets are enforced."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from gr_fhadv.attacks.job import AttackResult, Job, energy_of, features_of, mean_logits
from gr_fhadv.attacks.step import Step, input_gradient
from gr_fhadv.compute import across_cores, rows_per_batch
from gr_fhadv.errors import require

if TYPE_CHECKING:
    from gr_fhadv.attacks.base import Attack

_JUDGE_EVERY = 3
_ROUNDING = 2.5e-7  # twice float32's relative step: adding a perturbation may not round past its budget


@dataclass
class Search:
    """One attack on some windows. Those that are finished leave, and the rest are batched anew."""

    attack: "Attack"
    job: Job
    memory: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        attack, job = self.attack, self.job
        count, samples = job.iq.shape
        require(
            samples == job.model.window,
            f"model {job.model.name} takes windows of {job.model.window} samples, but these have {samples}",
        )
        job.goal = attack.goal_for(job)
        self.clean = features_of(job.iq)
        rms = (job.energy / samples).sqrt().float()[:, None]
        self.budget = torch.full_like(job.energy, math.inf)
        if attack.psr_db is not None:
            room = (job.reference * 10 ** (attack.psr_db / 10)).sqrt() * (1 - 1e-5) - _ROUNDING * job.energy.sqrt()
            self.budget = room.clamp_min(0).square()
        full = (self.budget / (2 * samples)).sqrt().float()[:, None]
        epsilon = attack.derive_epsilon(full) if attack.epsilon is None else attack.epsilon * rms
        self.stride = attack.derive_stride(epsilon, full, 2 * samples) if attack.step is None else attack.step * rms
        largest = torch.maximum(self.clean.amax(1, keepdim=True), -self.clean.amin(1, keepdim=True))
        self.epsilon = (epsilon * (1 - _ROUNDING) - _ROUNDING * largest).clamp_min(0)
        self.free = None if job.mask is None else job.mask.repeat_interleave(2, 1).float()
        self.delta = torch.zeros_like(self.clean)
        self.spent = torch.zeros_like(job.energy)
        self.logits = self.clean.new_zeros(count, len(job.model.labels))
        self.steps = torch.zeros_like(job.goal.labels)

    def resume(self, delta: Tensor, steps: Tensor) -> "Search":
        """Go on from a perturbation [rows, features] that took `steps` [rows] to find."""
        self._accept(torch.arange(len(delta), device=delta.device), delta)
        self.steps = steps
        return self.run()

    def run(self) -> "Search":
        job, cap = self.job, self.attack.step_cap
        active = torch.arange(len(job.iq), device=job.iq.device)
        start = self.attack.first_delta(self.epsilon, self.clean.shape[1])
        if start is not None:
            if self.attack.early_stop:
                self.logits = mean_logits(job.model, job.iq)
                active = active[job.goal.margin(self.logits) <= self.attack.margin]
            if len(active):
                self._accept(active, start[active])
        for number in range(cap + 1):
            if not len(active):
                break
            active = self.in_batches(partial(self._advance, number=number, last=number == cap), active)
        return self

    def result(self) -> AttackResult:
        iq = torch.view_as_complex((self.clean + self.delta).unflatten(1, (-1, 2)))
        return self.job.result(iq, self.logits, self.spent, self.steps, self.steps == self.attack.step_cap)

    def in_batches(self, work: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """Run `work` on batches of these row numbers, a batch to a core, and join the rows that it returns."""
        model = self.job.model
        cores = min(model.cores, len(rows))
        batches = rows.tensor_split(cores * math.ceil(len(rows) / rows_per_batch(model.window, rows.device) / cores))
        return torch.cat(across_cores(work, batches) if cores > 1 else list(map(work, batches)))

    def masked(self, rows: Tensor, features: Tensor) -> Tensor:
        """Zero, in place, what these rows may not change."""
        return features if self.free is None else features.mul_(self.free[rows])

    def confine(self, rows: Tensor, proposal: Tensor, shrink: bool) -> Tensor:
        """Enforce mask and epsilon in place, and with `shrink` the power too. Returns the energy [rows]."""
        epsilon, budget = self.epsilon[rows], self.budget[rows]
        torch.maximum(torch.minimum(proposal, epsilon, out=proposal), -epsilon, out=proposal)
        energy = energy_of(self.masked(rows, proposal))
        if not shrink or not (over := energy > budget).any():
            return energy
        proposal *= torch.where(over, budget / energy, 1).sqrt().float()[:, None]
        return torch.minimum(energy, budget)

    def logits_of(self, features: Tensor, dither: float = 0.0, number: int = 0) -> Tensor:
        iq = torch.view_as_complex(features.unflatten(1, (-1, 2)))
        return self.job.model.dithered(iq, dither, hash((self.attack.seed, number)) % (1 << 32)).float()

    def _unfinished(self, rows: Tensor, logits: Tensor) -> Tensor:
        """Note the logits of these rows as they stand; bool [rows], those that need another step."""
        self.logits[rows] = logits
        going = (self.job.energy[rows] > 0) & (self.steps[rows] < self.attack.step_cap)
        if self.attack.early_stop:
            going &= self.job.goal.rows(rows).margin(logits) <= self.attack.margin
        return going

    def _advance(self, rows: Tensor, number: int, last: bool) -> Tensor:
        """Take one step, unless a row has won already, and return the rows that go on."""
        attack, delta = self.attack, self.delta.index_select(0, rows)
        leaf, dither = self.clean.index_select(0, rows).add_(delta), attack.dither(number)
        # A dithered pass cannot tell who has won, and another pass at every step would cost too much.
        judged = not dither or number % _JUDGE_EVERY == 0 or bool(self.steps[rows].max() >= attack.step_cap)
        if last or (dither and judged):
            with torch.no_grad():
                going = self._unfinished(rows, self.logits_of(leaf))
            if last or not going.any():
                return rows[:0]
            if not going.all():
                rows, delta, leaf = rows[going], delta[going], leaf[going]
        with torch.enable_grad():
            logits = self.logits_of(leaf.requires_grad_(), dither, number)
        going = torch.ones_like(rows, dtype=torch.bool) if dither else self._unfinished(rows, logits.detach())
        if not going.any():
            return rows[:0]
        goal = self.job.goal.rows(rows)

        def gradient(objective: Tensor, again: bool = True) -> Tensor:
            return self.masked(rows, input_gradient(objective, leaf, again))

        def slope() -> Tensor:
            return gradient(goal.margin(logits, attack.soft_margin).sum(), again=False)

        memory = {name: values[rows] for name, values in self.memory.items()} if number else {}
        step = Step(number, delta, self.epsilon[rows], self.stride[rows], logits, goal, gradient, slope, memory)
        proposal = attack.propose(step)
        for name, values in memory.items():
            self.memory.setdefault(name, values.new_empty(len(self.delta), *values.shape[1:]))[rows] = values
        if not going.all():
            rows, proposal = rows[going], proposal[going]
        moved = self._accept(rows, proposal)
        self.steps[moved] += 1
        return moved if judged else rows

    def _accept(self, rows: Tensor, proposal: Tensor) -> Tensor:
        """Store what lies within the budgets. Returns the rows whose perturbation could change."""
        energy = self.confine(rows, proposal, self.attack.shrinks_to_fit)
        moved = (energy > 0) & (energy <= self.budget[rows])
        if not self.attack.shrinks_to_fit:
            for row in torch.nonzero(moved & (energy == self.spent[rows]))[:, 0].tolist():
                moved[row] = not torch.equal(proposal[row], self.delta[rows[row]])
        if not moved.all():
            rows, proposal, energy = rows[moved], proposal[moved], energy[moved]
        self.delta.index_copy_(0, rows, proposal)
        self.spent[rows] = energy
        return rows

"""The digital engine: the loop that runs a step rule on windows."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from gr_fhadv.attacks.budget import features_of, iq_of
from gr_fhadv.attacks.dither import dithered_logits
from gr_fhadv.attacks.problem import AttackResult, Problem, mean_logits
from gr_fhadv.attacks.step import Step, StepRule
from gr_fhadv.compute import across_cores, cores_for, rows_per_batch
from gr_fhadv.errors import require

_JUDGE_EVERY = 3  # steps; a dithered pass cannot tell who has won, and a plain one costs a third of a step


class Search:
    """One attack on some windows. Those that are finished leave, and the rest are batched anew.

    epsilon, size: [rows, 1], as in `Step`. For each row it holds the perturbation `delta` [rows, features], its
    energy `spent`, the `logits` with it, and the `steps` taken.
    """

    def __init__(self, problem: Problem, rule: StepRule, epsilon: Tensor, size: Tensor) -> None:
        model, (count, samples) = problem.model, problem.iq.shape
        require(
            samples == model.window,
            f"model {model.name} takes windows of {model.window} samples, but these have {samples}",
        )
        self.problem, self.rule, self.budget, self._size = problem, rule, problem.budget(epsilon), size
        self.clean = features_of(problem.iq)
        self.delta = torch.zeros_like(self.clean)
        self.spent = torch.zeros_like(problem.energy)
        self.logits = self.clean.new_zeros(count, len(model.labels))
        self.steps = torch.zeros_like(problem.goal.labels)
        self._memory: dict[str, Tensor] = {}

    def resume(self, delta: Tensor, steps: Tensor) -> "Search":
        """Go on from a perturbation [rows, features] that took `steps` [rows] to find."""
        self._accept(torch.arange(len(delta), device=delta.device), delta)
        self.steps = steps
        return self.run()

    def run(self) -> "Search":
        problem, rule = self.problem, self.rule
        active = torch.arange(len(problem.iq), device=problem.iq.device)
        if rule.random_start:
            if rule.early_stop:
                self.logits = mean_logits(problem.model, problem.iq)
                active = active[problem.goal.margin(self.logits) <= rule.margin]
            if len(active):
                self._accept(active, rule.start(self.budget.epsilon[active], self.clean.shape[1]))
        for number in range(rule.steps + 1):
            if not len(active):
                break
            active = self.in_batches(partial(self._advance, number=number), active)
        return self

    def result(self) -> AttackResult:
        iq = iq_of(self.clean + self.delta)
        return self.problem.result(iq, self.logits, self.spent, self.steps, self.steps == self.rule.steps)

    def in_batches(self, work: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """Run `work` on batches of these row numbers, a batch to a core, and join the rows that it returns."""
        model = self.problem.model
        cores = min(cores_for(model, rows.device), len(rows))
        batches = rows.tensor_split(cores * math.ceil(len(rows) / rows_per_batch(model.window, rows.device) / cores))
        return torch.cat(across_cores(work, batches) if cores > 1 else list(map(work, batches)))

    def logits_of(self, features: Tensor, dither: float = 0.0, number: int = 0) -> Tensor:
        seed = hash((self.rule.seed, number)) % (1 << 32)
        return dithered_logits(self.problem.model, iq_of(features), dither, seed).float()

    def _unfinished(self, rows: Tensor, logits: Tensor) -> Tensor:
        """Note the logits of these rows as they stand; bool [rows], those that need another step."""
        self.logits[rows] = logits
        going = (self.problem.energy[rows] > 0) & (self.steps[rows] < self.rule.steps)
        if self.rule.early_stop:
            going &= self.problem.goal.rows(rows).margin(logits) <= self.rule.margin
        return going

    def _advance(self, rows: Tensor, number: int) -> Tensor:
        """Take one step, unless a row has won already, and return the rows that go on."""
        rule, delta, last = self.rule, self.delta.index_select(0, rows), number == self.rule.steps
        leaf, dither = self.clean.index_select(0, rows).add_(delta), rule.dither(number) if rule.dither else 0.0
        judged = not dither or number % _JUDGE_EVERY == 0 or bool(self.steps[rows].max() >= rule.steps)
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

        def gradient() -> Tensor:
            return self.budget.masked(rows, rule.saliency(logits, self.problem.goal.rows(rows), leaf))

        memory = {name: values[rows] for name, values in self._memory.items()} if number else {}
        proposal = rule.propose(Step(number, delta, self.budget.epsilon[rows], self._size[rows], gradient, memory))
        for name, values in memory.items():
            self._memory.setdefault(name, values.new_empty(len(self.delta), *values.shape[1:]))[rows] = values
        if not going.all():
            rows, proposal = rows[going], proposal[going]
        moved = self._accept(rows, proposal)
        self.steps[moved] += 1
        return moved if judged else rows

    def _accept(self, rows: Tensor, proposal: Tensor) -> Tensor:
        """Store what lies within the budget. Returns the rows whose perturbation could change."""
        stops = self.rule.stops_at_budget
        energy = (self.budget.clip if stops else self.budget.project)(rows, proposal)
        moved = (energy > 0) & (energy <= self.budget.energy[rows])
        if stops:
            for row in torch.nonzero(moved & (energy == self.spent[rows]))[:, 0].tolist():
                moved[row] = not torch.equal(proposal[row], self.delta[rows[row]])
        if not moved.all():
            rows, proposal, energy = rows[moved], proposal[moved], energy[moved]
        self.delta.index_copy_(0, rows, proposal)
        self.spent[rows] = energy
        return rows

"""The digital engine: the loop that runs a step rule on windows."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import torch
from torch import Tensor

from gr_fhadv.attacks.budget import iq_of
from gr_fhadv.attacks.digital.found import Found
from gr_fhadv.attacks.digital.rounds import Pace
from gr_fhadv.attacks.dither import dithered_logits
from gr_fhadv.attacks.problem import Goal, Problem, mean_logits
from gr_fhadv.attacks.step import Step, StepRule
from gr_fhadv.compute import across_cores, cores_for, rows_per_batch

_JUDGE_EVERY = 3  # steps; a dithered pass cannot tell who has won, and a plain one costs a third of a step


class Search(Found):
    """One attack on some windows. Those that are finished leave, and the rest are batched anew.

    epsilon, size: [rows, 1], as in `Step`. paces: one for each step.
    """

    def __init__(self, problem: Problem, rule: StepRule, epsilon: Tensor, size: Tensor, paces: list[Pace]) -> None:
        super().__init__(problem)
        self.rule, self.budget, self.margin = rule, problem.budget(epsilon), rule.margin + problem.doubt
        self._size, self._paces = size, paces
        self._memory: dict[str, Tensor] = {}
        # A window may pass its best point: on the way to a margin that it never reaches, or before a restart.
        self._keeps_best = rule.early_stop and self.margin > 0
        self._best = Found(problem) if self._keeps_best or any(pace.restart for pace in paces) else None
        self._best_lead = torch.full_like(size[:, 0], -math.inf)

    def resume(self, delta: Tensor, steps: Tensor, stuck: Tensor) -> "Search":
        """Go on from a perturbation [rows, features], which is used up, that took `steps` [rows] to find."""
        everyone = torch.arange(len(delta), device=delta.device)
        self.delta, self.spent, self.steps, self.stuck = delta, self.budget.project(everyone, delta), steps, stuck
        return self._steps(everyone[self._unfinished(everyone, self.problem.logits(iq_of(delta)))])

    def run(self) -> "Search":
        problem, rule = self.problem, self.rule
        active = torch.arange(len(problem.iq), device=problem.iq.device)
        if rule.random_start:
            if rule.early_stop:
                active = active[self._unfinished(active, mean_logits(problem.model, problem.iq))]
            if len(active):
                self._accept(active, rule.start(self.budget.epsilon[active], self.clean.shape[1]))
        return self._steps(active)

    def _steps(self, active: Tensor) -> "Search":
        rule = self.rule
        for number in range(rule.steps + 1):
            if not len(active):
                break
            active = self.in_batches(partial(self._advance, number=number), active)
        if best := self._best:
            rows = torch.nonzero(self._best_lead > self.lead)[:, 0]
            self.store(rows, best.delta[rows], best.spent[rows], best.logits[rows])
        self.capped = self.steps == rule.steps
        return self

    def in_batches(self, work: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """Run `work` on batches of these row numbers, a batch to a core, and join the rows that it returns."""
        model = self.problem.model
        cores = min(cores_for(model, rows.device), len(rows))
        count = cores * math.ceil(len(rows) / rows_per_batch(model.window, rows.device) / cores)
        if count == 1:
            return work(rows)
        return torch.cat(
            across_cores(work, rows.tensor_split(count)) if cores > 1 else list(map(work, rows.chunk(count)))
        )

    def logits_of(self, features: Tensor, dither: float = 0.0, number: int = 0) -> Tensor:
        seed = hash((self.rule.seed, number)) % (1 << 32)
        return dithered_logits(self.problem.model, iq_of(features), dither, seed).float()

    @cached_property
    def _rivals(self) -> Tensor:
        """[rows, classes]: the wrong classes of each clean window, the likeliest first."""
        logits = mean_logits(self.problem.model, self.problem.iq)
        return logits.scatter(1, self.problem.goal.labels[:, None], -math.inf).argsort(1, descending=True)

    def _unfinished(self, rows: Tensor, logits: Tensor, keep: bool = False) -> Tensor:
        """Note the logits of these rows as they stand; bool [rows], those that need another step."""
        self.logits[rows] = logits
        going = (self.problem.energy[rows] > 0) & (self.steps[rows] < self.rule.steps)
        lead = self.problem.goal.rows(rows).margin(logits)
        if self.rule.early_stop:
            going &= lead <= self.margin
        if self._best and (keep or self._keeps_best):
            better = going & (lead > self._best_lead[rows])
            kept = rows[better]
            self._best.store(kept, self.delta[kept], self.spent[kept], logits[better])
            self._best_lead[kept] = lead[better]
        return going

    def _advance(self, rows: Tensor, number: int) -> Tensor:
        """Take one step, unless a row has won already, and return the rows that go on."""
        rule, delta, last = self.rule, self.delta.index_select(0, rows), number == self.rule.steps
        leaf, pace = self.clean.index_select(0, rows).add_(delta), Pace() if last else self._paces[number]
        blind = bool(pace.dither or pace.restart)  # the pass that gives the gradient does not see the row as it stands
        judged = not pace.dither or number % _JUDGE_EVERY == 0 or not pace.progress
        judged = judged or bool(self.steps[rows].max() >= rule.steps)
        if last or (blind and judged):
            with torch.no_grad():
                going = self._unfinished(rows, self.logits_of(leaf), keep=not pace.progress)
            if last or not going.any():
                return rows[:0]
            if not going.all():
                rows, delta, leaf = rows[going], delta[going], leaf[going]
        if pace.restart:
            leaf, delta = self.clean[rows], delta.zero_()
        with torch.enable_grad():
            logits = self.logits_of(leaf.requires_grad_(), pace.dither, number)
        going = torch.ones_like(rows, dtype=torch.bool) if blind else self._unfinished(rows, logits.detach())
        if not going.any():
            return rows[:0]
        memory = {name: values[rows] for name, values in self._memory.items()} if number else {}
        gradient = partial(self._gradient, rows, logits, leaf, pace.rival)
        proposal = rule.propose(
            Step(number, delta, self.budget.epsilon[rows], self._size[rows], gradient, memory, pace.progress)
        )
        for name, values in memory.items():
            if name not in self._memory:
                self._memory.setdefault(name, values.new_empty(len(self.delta), *values.shape[1:]))
            self._memory[name].index_copy_(0, rows, values)
        if not going.all():
            rows, proposal = rows[going], proposal[going]
        moved = self._accept(rows, proposal)
        self.steps[moved] += 1
        return moved if judged else rows

    def _gradient(self, rows: Tensor, logits: Tensor, leaf: Tensor, rival: int | None) -> Tensor:
        goal = self.problem.goal.rows(rows)
        if rival is not None:  # the two classes alone; the others would pull toward the boundary already tried
            logits = logits.gather(1, torch.stack([goal.labels, self._rivals[rows, rival]], 1))
            goal = Goal(torch.zeros_like(rows))
        gradient = self.budget.masked(rows, self.rule.saliency(logits, goal, leaf))
        if self.stuck[rows].any():
            self.stuck[rows] &= gradient.amax(1).eq(0) & gradient.amin(1).eq(0)
        return gradient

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

"""A cascade of attacks, for robustness figures that do not rest on any one of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.budget import iq_of
from gr_fhadv.attacks.digital.boundary import BoundarySearch
from gr_fhadv.attacks.digital.found import Found
from gr_fhadv.attacks.digital.queries import AtomSearch
from gr_fhadv.attacks.digital.rounds import Pace, rounds
from gr_fhadv.attacks.methods.bpnt_jsma import BPNTJSMA
from gr_fhadv.attacks.methods.gradient import PGD
from gr_fhadv.attacks.methods.l2_pgd import L2PGD
from gr_fhadv.attacks.problem import Problem
from gr_fhadv.errors import require
from gr_fhadv.models.checks import Checks
from gr_fhadv.models.stand_ins import FiniteDifferences

_OUTSIDE_DB, _OUTSIDE_STEPS = (
    8.0,
    48,
)  # these won most of the zoo's validation windows that FMN wins and L2 PGD does not
_TRIAL = 0.1  # of the queries, after which they go on only where they have come further than the gradient did
_MOST_ESTIMATED = 4096  # features; an estimated gradient takes a query for each
# Rounds of L2 PGD on estimated gradients: a probe's length over the perturbation's, and the steps at default `queries`.
# Short probes came nearest the true gradient on the zoo's networks; long ones cross coarse rounding.
_ESTIMATES = (0.2, 32), (1.0, 8)
_TURNS = 24  # of the search on decisions alone, at default `queries`


class _FewSteps(L2PGD):
    """Short rounds, for gradients that are dear."""

    def paces(self, problem: Problem) -> list[Pace]:
        return rounds(problem, self.step_cap, (12, 4))


@dataclass(kw_only=True)
class Strongest(Attack):
    """`L2PGD`, `BPNTJSMA`, the same from beyond the budget, `PGD` and then a search by queries.

    Each sees only the windows that the others left standing. It also works on a model that has no gradient. It does
    not look for the least power.
    steps: the most for each of the gradient attacks; their own defaults if None.
    queries: the most time-frequency atoms tried on a window. Windows of up to 2,048 samples also get up to 64
    estimates of a gradient for each thousand, which take two queries for each sample.
    """

    steps: int | None = None
    queries: int = 1000

    def __post_init__(self) -> None:
        require(self.queries > 0, f"queries must be a positive number, not {self.queries}")
        require(self.steps is None or self.steps > 0, f"steps must be a positive number, not {self.steps}")
        super().__post_init__()

    @property
    def _limits(self) -> dict[str, Any]:
        return {"psr_db": self.psr_db, "epsilon": self.epsilon, "margin": self.margin, "seed": self.seed}

    def run(self, problem: Problem) -> Tensor:
        return self.solve(problem).iq - problem.iq

    def _standing(self, found: Found) -> Tensor:
        """bool [rows]: the windows that are not won yet, and may be changed."""
        problem = found.problem
        return (found.lead <= self.margin + problem.doubt) & (problem.allowed > 0) & (problem.energy > 0)

    def _try(self, found: Found, stage: Callable[[Problem], Found], among: Tensor | bool = True) -> None:
        rows = torch.nonzero(self._standing(found) & among)[:, 0]
        if len(rows):
            found.take_better(rows, stage(found.problem.rows(rows)))

    def _find(self, problem: Problem, checks: Checks) -> Found:
        if checks.has_gradient:
            found: Found = L2PGD(steps=self.steps, **self._limits).search(problem)
            self._try(found, BPNTJSMA(steps=self.steps, trim=0, **self._limits).search)
            self._try(found, self._from_outside)
            self._try(found, PGD(steps=self.steps, **self._limits).search)
        else:
            found = Found(problem)
            found.logits = problem.logits(iq_of(found.delta))
        if self._standing(found).any():
            self._query(found)
        return found

    def _from_outside(self, problem: Problem) -> Found:
        """Win with more power and trim that, which reaches boundaries that no step within the budget leads to."""
        psr_db = None if problem.psr_db is None else problem.psr_db + _OUTSIDE_DB
        attack = BPNTJSMA(steps=self.steps or 2 * _OUTSIDE_STEPS, trim=_OUTSIDE_STEPS, fraction=0.25, **self._limits)
        found = attack.search(replace(problem, psr_db=psr_db))
        found.spent = problem.budget().project(torch.arange(len(found.delta), device=found.delta.device), found.delta)
        found.logits = problem.logits(iq_of(found.delta))
        return found

    def _query(self, found: Found) -> None:
        rows, trial = torch.nonzero(self._standing(found))[:, 0], math.ceil(_TRIAL * self.queries)
        atoms = AtomSearch(found.problem.rows(rows), self.margin, self.seed)
        atoms.run(trial, self._standing(atoms))
        promising, flat = torch.zeros_like(found.stuck), torch.zeros_like(found.stuck)
        promising[rows] = self._standing(atoms) & (found.stuck[rows] | (atoms.lead > found.lead[rows]))
        flat[rows] = atoms.stuck
        if found.clean.shape[1] <= _MOST_ESTIMATED:
            for size, steps in _ESTIMATES:
                self._try(found, partial(self._on_estimates, size, steps), promising & ~flat)
            self._try(found, partial(self._on_decisions, found.problem.iq), promising)
        found.take_better(rows, atoms.run(self.queries - trial, (promising & self._standing(found))[rows]))

    def _scaled(self, steps: int) -> int:
        return math.ceil(steps * self.queries / Strongest.queries)

    def _on_estimates(self, size: float, steps: int, problem: Problem) -> Found:
        power = min(float((problem.allowed / problem.energy).median()), 2 * (self.epsilon or math.inf) ** 2)
        model = FiniteDifferences(problem.model, size * math.sqrt(power))
        return _FewSteps(steps=self._scaled(steps), **self._limits).search(replace(problem, model=model))

    def _on_decisions(self, others: Tensor, problem: Problem) -> Found:
        return BoundarySearch(problem, self.margin, self.seed).run(self._scaled(_TURNS), others)

"""A cascade of attacks, for robustness figures that do not rest on any one of them."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.budget import iq_of
from gr_fhadv.attacks.digital.found import Found, solve_checked
from gr_fhadv.attacks.digital.queries import AtomSearch
from gr_fhadv.attacks.digital.rounds import Pace, rounds
from gr_fhadv.attacks.iterative import IterativeAttack
from gr_fhadv.attacks.methods.bpnt_jsma import BPNTJSMA
from gr_fhadv.attacks.methods.gradient import PGD
from gr_fhadv.attacks.methods.l2_pgd import L2PGD
from gr_fhadv.attacks.problem import AttackResult, Problem
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.checks import Checks
from gr_fhadv.models.stand_ins import FiniteDifferences

_TRIAL = 0.1  # of the queries, after which they go on only where they have come further than the gradient did
_MOST_ESTIMATED = 4096  # features; an estimated gradient takes a query for each
# Rounds of L2 PGD on estimated gradients: a probe's length over the perturbation's, and the steps at default `queries`.
# Short probes came nearest the true gradient on the zoo's networks; long ones cross coarse rounding.
_ESTIMATES = (0.2, 32), (1.0, 8)


class _FewSteps(L2PGD):
    """Short rounds, for gradients that are dear."""

    def paces(self, problem: Problem) -> list[Pace]:
        return rounds(problem, self.step_cap, (12, 4))


@dataclass(kw_only=True)
class Strongest(Attack):
    """`L2PGD`, `BPNTJSMA`, `PGD` and then a search by queries, each on the windows that the others left standing.

    It also works on a model that has no gradient. It stops at the first win, so it does not look for the least power.
    steps: the most for each of the gradient attacks; their own defaults if None.
    queries: the most time-frequency atoms tried on a window. Short windows also get gradients estimated from queries.
    """

    steps: int | None = None
    queries: int = 1000

    def __post_init__(self) -> None:
        require(self.queries > 0, f"queries must be a positive number, not {self.queries}")
        super().__post_init__()
        self._limits: dict[str, Any] = {name: getattr(self, name) for name in ("psr_db", "epsilon", "margin", "seed")}
        self._stages = [kind(steps=self.steps, **self._limits) for kind in (L2PGD, partial(BPNTJSMA, trim=0), PGD)]

    def solve(self, problem: Problem) -> AttackResult:
        return solve_checked(problem, self._cascade)

    def run(self, problem: Problem) -> Tensor:
        return self.solve(problem).iq - problem.iq

    def _standing(self, found: Found) -> Tensor:
        """bool [rows]: the windows that are not won yet, and may be changed."""
        problem = found.problem
        return (found.lead <= self.margin + problem.doubt) & (problem.allowed > 0) & (problem.energy > 0)

    def _try(self, found: Found, stage: IterativeAttack, model: Model, among: Tensor | bool = True) -> None:
        rows = torch.nonzero(self._standing(found) & among)[:, 0]
        if len(rows):
            found.take_better(rows, stage.search(replace(found.problem.rows(rows), model=model)))

    def _cascade(self, problem: Problem, checks: Checks) -> Found:
        if checks.has_gradient:
            found: Found = self._stages[0].search(problem)
            for stage in self._stages[1:]:
                self._try(found, stage, problem.model)
        else:
            found = Found(problem)
            found.logits = problem.logits(iq_of(found.delta))
        if self._standing(found).any():
            self._query(found)
        return found

    def _query(self, found: Found) -> None:
        problem, rows = found.problem, torch.nonzero(self._standing(found))[:, 0]
        trial, promising = max(round(_TRIAL * self.queries), 1), found.stuck.clone()
        atoms = AtomSearch(problem.rows(rows), self.margin, self.seed)
        atoms.run(trial, self._standing(atoms))
        promising[rows] |= atoms.lead > found.lead[rows]
        unsolved = promising.index_put((rows,), promising[rows] & self._standing(atoms))
        if found.clean.shape[1] <= _MOST_ESTIMATED and unsolved.any():
            reach = float((atoms.spent / atoms.problem.energy).median().sqrt())
            for size, steps in _ESTIMATES:
                stage = _FewSteps(steps=math.ceil(steps * self.queries / Strongest.queries), **self._limits)
                self._try(found, stage, FiniteDifferences(problem.model, size * reach), unsolved)
        atoms.run(self.queries - trial, (promising & self._standing(found))[rows])
        found.take_better(rows, atoms)

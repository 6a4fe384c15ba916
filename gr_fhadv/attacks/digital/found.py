"""What a digital search has found so far, and its judgement by the real model."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from gr_fhadv.attacks.budget import features_of, iq_of
from gr_fhadv.attacks.problem import AttackResult, Problem, mean_logits
from gr_fhadv.errors import require
from gr_fhadv.models.checks import Checks, check_model

_SURE = 4  # standard deviations by which a win on a randomised model must lead; a lucky draw can fake one of them


class Found:
    """For each row of a problem: the perturbation `delta` [rows, features], its energy `spent`, the `logits` with
    it and the `steps` taken. `capped` and `stuck` are `timed_out` and `stuck` of `AttackResult`, wins included.
    """

    def __init__(self, problem: Problem, several_windows: bool = False) -> None:
        model, (count, samples) = problem.model, problem.iq.shape
        require(
            samples == model.window or several_windows,
            f"model {model.name} takes windows of {model.window} samples, but these have {samples}",
        )
        self.problem, self.clean = problem, features_of(problem.iq)
        self.delta = torch.zeros_like(self.clean)
        self.spent = torch.zeros_like(problem.energy)
        self.logits = self.clean.new_zeros(count, len(model.labels))
        self.steps = torch.zeros_like(problem.goal.labels)
        self.capped = torch.zeros_like(self.steps, dtype=torch.bool)
        self.stuck = ~self.capped

    @property
    def lead(self) -> Tensor:
        """[rows]: of the wrong class, in logits."""
        return self.problem.goal.margin(self.logits)

    def store(self, rows: Tensor, delta: Tensor, spent: Tensor, logits: Tensor) -> None:
        self.delta.index_copy_(0, rows, delta)
        self.spent[rows], self.logits[rows] = spent, logits

    def take_better(self, rows: Tensor, other: "Found") -> None:
        """Adopt what a search on these of the rows found, wherever the wrong class leads by more."""
        better = other.lead > self.lead[rows]
        self.store(rows[better], other.delta[better], other.spent[better], other.logits[better])
        self.steps[rows] += other.steps
        self.stuck[rows] &= other.stuck
        self.capped[rows] = other.capped


def solve_checked(problem: Problem, search: Callable[[Problem, Checks], Found]) -> AttackResult:
    """Check the model and search it, or its stand-in. The model itself judges, on a fresh draw if it is randomised."""
    checks = check_model(problem.model, problem.iq)
    found = search(replace(problem, model=checks.searched, doubt=_SURE * checks.spread), checks)
    iq = iq_of(found.clean + found.delta)
    logits = found.logits if checks.searched is problem.model else mean_logits(problem.model, iq)
    # A preset may have narrowed the goal.
    judged = replace(problem, goal=found.problem.goal)
    return judged.result(iq, logits, found.spent, found.steps, found.capped, found.stuck)

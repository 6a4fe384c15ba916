"""Attacks that repeat a step. They give the step; an engine for each threat model runs it."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor

from gr_fhadv.attacks.air.optimiser import Optimiser
from gr_fhadv.attacks.air.stream import Shaper, attack_rows
from gr_fhadv.attacks.air.window_channel import WindowChannel
from gr_fhadv.attacks.air.windows import WINDOW_STEPS, WindowSearch
from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.budget import iq_of
from gr_fhadv.attacks.digital.found import Found
from gr_fhadv.attacks.digital.rounds import Pace
from gr_fhadv.attacks.digital.search import Search
from gr_fhadv.attacks.problem import AttackResult, Problem
from gr_fhadv.attacks.step import AirSizes, Step, StepRule
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.checks import Checks, NoGradient
from gr_fhadv.models.plans import plan_for, shares_classes
from gr_fhadv.waveform.plan import HopPlan


@dataclass(kw_only=True)
class IterativeAttack(Attack):
    """step: one step's change to an I or Q value, relative to the window's RMS. It and epsilon follow from the PSR
    unless given.
    steps: the most for a window. early_stop: leave a window alone once it is won.
    over_air: survive a channel, within the signal's band. For a model of a hop plan each row is a burst; for any other
    it is a window, which must survive `channel`. Success is judged without a channel.
    """

    step: float | None = None
    steps: int | None = None
    early_stop: bool = True
    over_air: bool = False
    channel: WindowChannel | None = None

    default_steps: ClassVar[int] = 20
    air: ClassVar[AirSizes | None] = None

    def __post_init__(self) -> None:
        for name, size in (("step", self.step), ("steps", self.steps)):
            require(size is None or 0 < size < math.inf, f"{name} must be a positive number, not {size}")
        require(self.over_air or not self.channel, "a channel needs over_air=True")
        if self.over_air:
            require(self.air, f"{type(self).__name__} has no over-the-air form; try bpnt-jsma or pgd")
            require(self.epsilon is None and self.step is None, "over the air, the PSR sets epsilon and step")
            require(not self.margin, "over the air the whole PSR is used, so there is no margin to set")
        super().__post_init__()

    @property
    def step_cap(self) -> int:
        if self.steps or not (self.over_air and self.air):
            return self.steps or self.default_steps
        return min(self.air.steps, WINDOW_STEPS) if self.channel else self.air.steps

    def propose(self, step: Step) -> Tensor:
        """The next perturbation, [rows, features]."""
        raise NotImplementedError

    def sizes(self, full: Tensor, epsilon: Tensor | None, features: int) -> tuple[Tensor, Tensor]:
        """Epsilon and the step's size for a digital attack, each [rows, 1].

        full: the change at which moving every feature would just fill the power budget. epsilon: the user's, if any.
        """
        epsilon = full if epsilon is None else epsilon
        return epsilon, epsilon * max(1 / self.step_cap, 1 / 3)  # a third won soonest on validation windows

    @property
    def rule(self) -> StepRule:
        return StepRule(
            propose=self.propose, steps=self.step_cap, early_stop=self.early_stop, margin=self.margin, seed=self.seed
        )

    def paces(self, problem: Problem) -> list[Pace]:
        """One for each step of a digital attack; by default all alike."""
        return [Pace()] * self.step_cap

    def new_search(self, problem: Problem) -> Search:
        features = 2 * problem.iq.shape[1]
        full = (problem.allowed / features).sqrt().float()[:, None]
        epsilon, size = self.sizes(full, None if self.epsilon is None else self.epsilon * problem.rms, features)
        size = size if self.step is None else self.step * problem.rms
        return Search(problem, self.rule, epsilon, size, self.paces(problem))

    def search(self, problem: Problem) -> Search:
        """The finished digital search."""
        return self.new_search(problem).run()

    def shaper(self, model: Model, plan: HopPlan, target: int | None) -> Shaper:
        """The same step rule in the over-the-air engine."""
        assert self.air
        return Optimiser(self.rule, self.air, model, plan, target)

    def run(self, problem: Problem) -> Tensor:
        return iq_of(self.search(problem).delta)

    def _find(self, problem: Problem, checks: Checks) -> Found:
        """The engines keep to their budgets and know the last logits, which saves a pass of the model."""
        if not checks.has_gradient:
            raise NoGradient(f"model {problem.model.name}")
        if not self.over_air:
            return self.search(problem)
        rule = replace(self.rule, steps=self.steps or min(self.step_cap, WINDOW_STEPS))
        return WindowSearch(problem, rule, self.channel or WindowChannel()).run()

    def solve(self, problem: Problem) -> AttackResult:
        if self.over_air and not self.channel and _hops(problem):
            return attack_rows(self.shaper, problem)
        return super().solve(problem)


def _hops(problem: Problem) -> bool:
    """Whether the rows are bursts of the model's hop plan or, if it has none, could be bursts of the paper's."""
    model, plan = problem.model, plan_for(problem.model)
    fits = model.sample_rate in (None, plan.sample_rate) and problem.iq.shape[1] >= plan.window
    return model.plan is not None or (fits and shares_classes(model, plan))

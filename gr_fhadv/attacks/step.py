"""A step rule, and what the digital and the over-the-air engine both give it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from gr_fhadv.attacks.problem import Goal, input_gradient

Saliency = Callable[[Tensor, Goal, Tensor], Tensor]  # logits, goal and the model's input to a signed map of that input


@dataclass
class Step:
    """What one step may use. Features are real: `delta` and the gradient are [rows, features].

    epsilon, size: [rows, 1], the bound on a feature and its change in one step, in the features' own units.
    gradient: call it at most once, for the direction in which the wrong class gains. The rule may overwrite it.
    memory: [rows, ...] tensors that the rule wants back at its next step.
    progress: from 0 toward 1 over a digital attack's round, for a rule whose steps shrink.
    """

    number: int
    delta: Tensor
    epsilon: Tensor
    size: Tensor
    gradient: Callable[[], Tensor]
    memory: dict[str, Tensor]
    progress: float = 0.0


def soft_margin_gradient(logits: Tensor, goal: Goal, leaf: Tensor) -> Tensor:
    return input_gradient(goal.margin(logits, soft=True).sum(), leaf)


@dataclass(frozen=True, kw_only=True)
class StepRule:
    """A method as an engine sees it.

    propose: the next perturbation; it may overwrite `step.delta`. The engine projects it onto the budget.
    random_start: begin anywhere within epsilon, not at zero.
    Only the digital engine reads these:
    saliency: what `Step.gradient` gives.
    stops_at_budget: a step past the power budget ends the attack, instead of being scaled back.
    """

    propose: Callable[[Step], Tensor]
    steps: int
    early_stop: bool
    margin: float
    seed: int
    random_start: bool = False
    saliency: Saliency = soft_margin_gradient
    stops_at_budget: bool = False

    def start(self, epsilon: Tensor, features: int) -> Tensor:
        """The random start, [rows, features]. One draw serves all rows, so no result depends on its batch."""
        draw = torch.empty(features).uniform_(-1, 1, generator=torch.Generator().manual_seed(self.seed))
        return draw.to(epsilon.device) * epsilon


class AirSizes(NamedTuple):
    """A method's sizes over the air. Epsilon and step are in units of the RMS feature that would fill the budget."""

    steps: int
    epsilon: float
    step: float


def tangential(gradient: Tensor, delta: Tensor, share: float = 1.0) -> Tensor:
    """Remove, in place, this share of the gradient's outward part along `delta`; both are [rows, features].

    At a fixed power a step along `delta` is undone by the projection. What remains is the gradient of the
    Lagrangian, which is zero where `delta` is the best perturbation of its power.
    """
    outward: Tensor = torch.linalg.vecdot(gradient, delta) / torch.linalg.vector_norm(delta, dim=1).square()
    return gradient.addcmul_(delta, outward.nan_to_num(0, 0, 0).clamp_min(0)[:, None], value=-share)

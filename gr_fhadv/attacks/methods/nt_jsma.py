"""NT-JSMA, the saliency attack that BPNT-JSMA improves on."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gr_fhadv.attacks.iterative import IterativeAttack
from gr_fhadv.attacks.problem import Goal, input_gradient
from gr_fhadv.attacks.step import Step, StepRule
from gr_fhadv.errors import require


def _margin_gradient(logits: Tensor, goal: Goal, leaf: Tensor) -> Tensor:
    return input_gradient(goal.margin(logits).sum(), leaf)


@dataclass(kw_only=True)
class NTJSMA(IterativeAttack):
    """Wiyatno and Xu's non-targeted JSMA: each step moves the best pair of features by `step`; no epsilon.

    On the margin, a pair's saliency is the square of its summed gradients. The best pair is therefore the two
    steepest features, and the matrix of all pairs is never needed.
    """

    default_steps = 200

    def __post_init__(self) -> None:
        require(self.epsilon is None, "nt-jsma has no epsilon; limit it with the PSR")
        super().__post_init__()

    @property
    def rule(self) -> StepRule:
        return replace(super().rule, saliency=_margin_gradient, stops_at_budget=True)

    def sizes(self, full: Tensor, epsilon: Tensor | None, features: int) -> tuple[Tensor, Tensor]:
        """The step fills the power budget after all default steps, or a quarter of a short window's features."""
        pairs = min(self.default_steps, features / 8)
        return torch.full_like(full, math.inf), full * math.sqrt(features / 2 / pairs)

    def propose(self, step: Step) -> Tensor:
        gradient = step.gradient()
        # A feature that has moved leaves the search, as in the original.
        pair = gradient.abs().mul_(step.delta.clone().eq_(0)).topk(2, sorted=False).indices
        return step.delta.scatter_add_(1, pair, gradient.gather(1, pair).sign() * step.size)

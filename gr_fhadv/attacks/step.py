"""What one step of an attack is given, and the gradients that it works with."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gr_fhadv.attacks.job import Goal
from gr_fhadv.errors import require


@dataclass
class Step:
    """What one step may use. Features are real: delta and gradients are [rows, features].

    epsilon, stride: [rows, 1], in the features' own units.
    gradient: of a scalar made from `logits`. slope: the gradient of the attack's margin.
    memory: [rows, ...] tensors that the attack wants back at its next step.
    """

    number: int
    delta: Tensor
    epsilon: Tensor
    stride: Tensor
    logits: Tensor
    goal: Goal
    gradient: Callable[[Tensor], Tensor]
    slope: Callable[[], Tensor]
    memory: dict[str, Tensor]


def input_gradient(objective: Tensor, leaf: Tensor, again: bool = False) -> Tensor:
    require(objective.requires_grad, "the model's logits have no gradient; it must not detach or use no_grad")
    (gradient,) = torch.autograd.grad(objective, leaf, retain_graph=again)
    return gradient.contiguous().nan_to_num_(0, 0, 0)


def net_of_power(slope: Tensor, delta: Tensor, price: float) -> Tensor:
    """Take from `slope`, in place, what each feature's power would earn on average if spent elsewhere.

    At a price of 1 the result is zero exactly where `delta` is the best perturbation of its power.
    """
    earnings: Tensor = torch.linalg.vecdot(slope, delta) / torch.linalg.vector_norm(delta, dim=1).square()
    return slope.addcmul_(delta, earnings.nan_to_num(0, 0, 0).clamp_min(0)[:, None], value=-price)

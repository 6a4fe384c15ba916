"""The paper's four baselines, which move every feature along the sign of the loss's gradient."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.step import Step
from gr_fhadv.errors import require


@dataclass(kw_only=True)
class IFGSM(Attack):
    """Kurakin et al.'s iterative method, Eqs. 4-5."""

    name = "i-fgsm"
    default_steps = 20
    soft_margin = True
    air_settings = (500, 60.0, 0.4)

    def derive_stride(self, epsilon: Tensor, full: Tensor, features: int) -> Tensor:
        return epsilon * max(1 / self.step_cap, 1 / 3)

    def direction(self, step: Step) -> Tensor:
        return step.slope()

    def propose(self, step: Step) -> Tensor:
        return step.delta.addcmul_(self.direction(step).sign(), step.stride)


@dataclass(kw_only=True)
class FGSM(IFGSM):
    """Goodfellow et al.'s single step of size epsilon, Eq. 3."""

    early_stop: bool = False

    name = "fgsm"
    default_steps = 1
    air_settings = (1, 60.0, 1.0)

    def __post_init__(self) -> None:
        require(self.steps in (None, 1), "fgsm takes one step; use i-fgsm for more")
        super().__post_init__()


@dataclass(kw_only=True)
class MIFGSM(IFGSM):
    """Dong et al.'s momentum method, Eqs. 6-7; `decay` is their mu."""

    decay: float = 1.0

    name = "mi-fgsm"

    def direction(self, step: Step) -> Tensor:
        slope = step.slope()
        slope /= torch.linalg.vector_norm(slope, 1, 1, keepdim=True).clamp_min(1e-30)
        step.memory["momentum"] = slope.add_(step.memory["momentum"], alpha=self.decay) if step.number else slope
        return slope


@dataclass(kw_only=True)
class PGD(IFGSM):
    """Madry et al.'s method, Eq. 8: I-FGSM from a random point within epsilon."""

    name = "pgd"

    def first_delta(self, epsilon: Tensor, features: int) -> Tensor:
        # One draw serves all rows, so a window's result does not depend on its batch.
        draw = torch.empty(features).uniform_(-1, 1, generator=torch.Generator().manual_seed(self.seed))
        return draw.to(epsilon.device) * epsilon

"""The paper's four baselines, which move every feature along the sign of the loss's gradient."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gr_fhadv.attacks.iterative import IterativeAttack
from gr_fhadv.attacks.step import AirSizes, Step, StepRule
from gr_fhadv.errors import require


@dataclass(kw_only=True)
class IFGSM(IterativeAttack):
    """Kurakin et al.'s iterative method, Eqs. 4-5."""

    air = AirSizes(steps=500, epsilon=60.0, step=0.4)

    def propose(self, step: Step) -> Tensor:
        return step.delta.addcmul_(step.gradient().sign(), step.size)


@dataclass(kw_only=True)
class FGSM(IFGSM):
    """Goodfellow et al.'s single step of size epsilon, Eq. 3."""

    early_stop: bool = False

    default_steps = 1
    air = AirSizes(steps=1, epsilon=60.0, step=1.0)

    def __post_init__(self) -> None:
        require(self.steps in (None, 1), "fgsm takes one step; use i-fgsm for more")
        super().__post_init__()


@dataclass(kw_only=True)
class MIFGSM(IFGSM):
    """Dong et al.'s momentum method, Eqs. 6-7; `decay` is their mu."""

    decay: float = 1.0

    def propose(self, step: Step) -> Tensor:
        momentum = step.gradient()
        momentum /= torch.linalg.vector_norm(momentum, 1, 1, keepdim=True).clamp_min(1e-30)
        step.memory["momentum"] = momentum.add_(step.memory["momentum"], alpha=self.decay) if step.number else momentum
        return step.delta.addcmul_(momentum.sign(), step.size)


@dataclass(kw_only=True)
class PGD(IFGSM):
    """Madry et al.'s method, Eq. 8: I-FGSM from a random point within epsilon."""

    @property
    def rule(self) -> StepRule:
        return replace(super().rule, random_start=True)

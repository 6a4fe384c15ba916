"""A user's own attack, held to the same budget and judged in the same way as ours."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.problem import Problem
from gr_fhadv.attacks.registry import MethodName, name_of
from gr_fhadv.errors import FhadvError, describe, require
from gr_fhadv.user_code import load_reference


@dataclass(kw_only=True)
class UsersAttack(Attack):
    """method: a function, or "file.py:name" of one, as `name(model, iq, labels, psr_db)`.

    It gets complex [batch, n] windows and their classes [batch], and returns the perturbed windows. If it also has
    the parameters `targets` or `signal_power`, it gets those as [batch] tensors; `targets` may be None.
    """

    method: MethodName

    def __post_init__(self) -> None:
        super().__post_init__()
        self.function = load_reference(self.method, "method") if isinstance(self.method, str) else self.method
        require(callable(self.function), f"method {name_of(self.method)} is not a function")

    def run(self, problem: Problem) -> Tensor:
        name, iq, goal = name_of(self.method), problem.iq, problem.goal
        wanted = inspect.signature(self.function).parameters
        require(goal.targets is None or "targets" in wanted, f"method {name} has no `targets`, so it cannot aim")
        offered = {"targets": goal.targets, "signal_power": (problem.reference / iq.shape[1]).float()}
        extras = {key: value if value is None else value.clone() for key, value in offered.items() if key in wanted}
        try:
            found: Any = self.function(problem.model, iq.clone(), goal.labels.clone(), self.psr_db, **extras)
            attacked = torch.as_tensor(found, device=iq.device).detach()
        except Exception as error:  # a user's code may fail in any way
            raise FhadvError(f"method {name} failed: {describe(error)}") from error
        finally:
            problem.model.eval()  # whatever mode the function left it in
        require(
            attacked.is_complex() and attacked.shape == iq.shape,
            f"method {name} must return complex {list(iq.shape)}, not {attacked.dtype} {list(attacked.shape)}",
        )
        delta = (attacked.to(iq.dtype) - iq).contiguous()
        require(delta.isfinite().all(), f"method {name} returned NaN or infinity")
        return delta

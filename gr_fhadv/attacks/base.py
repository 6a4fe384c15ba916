"""The interface of all attacks. A subclass gives only its step."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from gr_fhadv.attacks.digital.search import Search
from gr_fhadv.attacks.job import AttackResult, Goal, Job
from gr_fhadv.attacks.names import DEFAULT_PSR_DB
from gr_fhadv.attacks.step import Step
from gr_fhadv.compute import keep_freed_memory, rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.models.adapter import as_model, evaluating

_BATCHES_AT_ONCE = 8


@dataclass(kw_only=True)
class Attack:
    """epsilon (most change to one I or Q value) and step are relative to each window's RMS.

    psr_db caps each window's perturbation power; sizes that are not given follow from it. With neither
    a PSR nor an epsilon, the default PSR applies. margin: by how many logits a wrong class must lead
    before the attack stops. over_air: optimise over a channel, in band; see `attacks.over_air`.
    """

    epsilon: float | None = None
    step: float | None = None
    steps: int | None = None
    psr_db: float | None = None
    margin: float = 0.0
    early_stop: bool = True
    over_air: bool = False
    seed: int = 0

    name: ClassVar[str]
    default_steps: ClassVar[int]
    soft_margin: ClassVar[bool] = False
    # Over the air: steps, then epsilon and step in units of the RMS feature that would fill the budget.
    air_settings: ClassVar[tuple[int, float, float] | None] = None

    def __post_init__(self) -> None:
        for name in ("epsilon", "step", "steps"):
            size = getattr(self, name)
            require(size is None or 0 < size < math.inf, f"{name} must be a positive number, not {size}")
        require(self.psr_db is None or -200 <= self.psr_db <= 60, "the PSR must lie from -200 to 60 dB")
        require(self.margin >= 0, "the margin must not be negative")
        if self.over_air:
            require(self.air_settings, f"{self.name} has no over-the-air form; try bpnt-jsma or pgd")
            require(self.epsilon is None and self.step is None, "over the air, the PSR sets epsilon and step")
        if self.psr_db is None and self.epsilon is None:
            self.psr_db = DEFAULT_PSR_DB

    @property
    def step_cap(self) -> int:
        return self.steps or (self.air_settings[0] if self.over_air and self.air_settings else self.default_steps)

    def derive_epsilon(self, full: Tensor) -> Tensor:
        """From `full`, the size at which changing every feature would just fill the power budget."""
        return full

    def derive_stride(self, epsilon: Tensor, full: Tensor, features: int) -> Tensor:
        raise NotImplementedError

    def dither(self, number: int) -> float:
        """The strength of the noise that this step sees the model through; see `Model.dithered`."""
        return 0.0

    def first_delta(self, epsilon: Tensor, features: int) -> Tensor | None:
        """A starting point other than zero."""
        return None

    def propose(self, step: Step) -> Tensor:
        """The next perturbation; it may overwrite `step.delta`. The caller clips it and checks its power."""
        raise NotImplementedError

    def goal_for(self, job: Job) -> Goal:
        return job.goal

    @property
    def shrinks_to_fit(self) -> bool:
        """Whether a step past the power budget is scaled back onto it, rather than ending the attack."""
        return True

    def search(self, job: Job) -> AttackResult:
        return Search(self, job).run().result()

    def __call__(
        self,
        model: nn.Module,
        iq: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        signal_power: Any = None,
        mask: Tensor | None = None,
    ) -> AttackResult:
        """Attack complex [batch, n] (or real [batch, 2, n]) windows, which are left as they are.

        labels: [batch] true classes; None evades the model's own. targets: a class, or [batch] of them.
        signal_power: clean power, a number or [batch]. mask: bool [batch, n], the samples that may change.
        """
        keep_freed_memory()
        given = torch.as_tensor(iq).detach()
        split = given.is_floating_point() and given.ndim == 3 and given.shape[1] == 2
        require(
            (split or (given.is_complex() and given.ndim == 2)) and given.numel(),
            f"iq must be complex [batch, n] or real [batch, 2, n], not {given.dtype} {list(given.shape)}",
        )
        known = as_model(model, None if isinstance(getattr(model, "window", None), int) else given.shape[-1])
        with torch.inference_mode(False), torch.enable_grad(), evaluating(known):
            windows = torch.complex(*given.float().unbind(1)) if split else given
            windows = windows.to(known.device, torch.complex64).resolve_conj().contiguous()
            job = Job.checked(known, windows, labels, targets, signal_power, mask)
            if self.over_air:
                from gr_fhadv.attacks.air.stream import attack_rows

                parts = [attack_rows(self, job)]
            else:
                size = rows_per_batch(known.window, known.device) * _BATCHES_AT_ONCE
                parts = [self.search(job.rows(first, size)) for first in range(0, len(windows), size)]
        fields = {
            name: (torch.cat([vars(part)[name] for part in parts]) if parts[1:] else value).to(given.device)
            for name, value in vars(parts[0]).items()
        }
        if split:
            fields["iq"] = torch.stack([fields["iq"].real, fields["iq"].imag], 1)
        return AttackResult(**fields)

"""An attack's checked input, its goal, and the judgement of its result."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gr_fhadv.compute import rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model


@dataclass(frozen=True)
class AttackResult:
    """iq: the perturbed windows, shaped as the input. All else is [batch], on those very samples.

    success: the class is wrong (or is the target). A window that was wrong before counts too.
    probabilities: [batch, classes]. psr_db: achieved, against `signal_power` or else the input's own power.
    timed_out: the step cap ended an attack that still had budget.
    """

    iq: Tensor
    success: Tensor
    predictions: Tensor
    probabilities: Tensor
    psr_db: Tensor
    steps: Tensor
    timed_out: Tensor


@dataclass
class Goal:
    """Per row: the true class and, where only one wrong class will do, that class."""

    labels: Tensor
    targets: Tensor | None = None

    def rows(self, rows: Tensor) -> "Goal":
        return Goal(self.labels[rows], None if self.targets is None else self.targets[rows])

    def rivals(self, logits: Tensor) -> Tensor:
        """The class to raise: the target, or else the likeliest wrong one."""
        if self.targets is not None:
            return self.targets
        return logits.scatter(1, self.labels[:, None], -math.inf).argmax(1)

    def margin(self, logits: Tensor, soft: bool = False) -> Tensor:
        """Positive where the attack has won. The soft form's gradient is parallel to cross-entropy's,
        but does not underflow on a confident window."""
        own = (self.labels if self.targets is None else self.targets)[:, None]
        others = logits.scatter(1, own, -math.inf)
        lead = (others.logsumexp(1) if soft else others.amax(1)) - logits.gather(1, own)[:, 0]
        return lead if self.targets is None else -lead


def energy_of(features: Tensor) -> Tensor:
    """[rows, features] to float64 [rows]. Short partial sums keep float32's error near one rounding."""
    pieces = math.gcd(features.shape[1], 512)
    norms = torch.linalg.vector_norm(features.view(len(features), pieces, -1), dim=2)
    return torch.sum(norms.double().square(), 1)


def features_of(iq: Tensor) -> Tensor:
    return torch.view_as_real(iq).flatten(1)


@dataclass
class Job:
    """Checked input. energy: of each window. reference: the energy that the PSR refers to."""

    model: Model
    iq: Tensor
    goal: Goal
    energy: Tensor
    reference: Tensor
    mask: Tensor | None

    @classmethod
    def checked(cls, model: Model, iq: Tensor, labels: Any, targets: Any, power: Any, mask: Tensor | None) -> "Job":
        def per_row(values: Any, name: str) -> Tensor:
            column = torch.as_tensor(values, device=iq.device)
            require(column.shape in ((), (1,), (len(iq),)), f"{name} must be one value, or one for each window")
            return column.expand(len(iq)).clone()

        def classes(values: Any, name: str) -> Tensor:
            column = per_row(values, name)
            valid = (column >= 0) & (column < len(model.labels)) & (column % 1 == 0)
            require(valid.all(), f"{name} must be classes of the model, 0 to {len(model.labels) - 1}")
            return column.long()

        energy = energy_of(features_of(iq))
        require(energy.isfinite().all(), "iq holds NaN, infinity or values too large for single precision")
        require(mask is None or mask.shape == iq.shape, "mask must have the shape of iq")
        reference = energy
        if power is not None:
            clean = per_row(power, "signal_power").double() * iq.shape[1]
            require(not (clean < 0).any(), "signal_power must not be negative")
            reference = torch.fmin(clean, energy)  # NaN stands for unknown
        if labels is None:
            labels = mean_logits(model, iq).argmax(1)
        goal = Goal(classes(labels, "labels"), None if targets is None else classes(targets, "targets"))
        return cls(model, iq, goal, energy, reference, None if mask is None else mask.to(iq.device))

    def rows(self, first: int, count: int) -> "Job":
        part = slice(first, first + count)
        goal = self.goal.rows(torch.arange(len(self.iq))[part])
        mask = None if self.mask is None else self.mask[part]
        return Job(self.model, self.iq[part], goal, self.energy[part], self.reference[part], mask)

    def result(self, iq: Tensor, logits: Tensor, spent: Tensor, steps: Tensor, capped: Tensor) -> AttackResult:
        predictions, goal = logits.argmax(1), self.goal
        success = predictions != goal.labels if goal.targets is None else predictions == goal.targets
        success &= (self.energy > 0) & logits.isfinite().all(1)  # silence has no class to evade
        psr_db = 10 * torch.log10(spent / self.reference.clamp_min(1e-300)).float()
        probabilities = logits.softmax(1).nan_to_num(1 / logits.shape[1])
        return AttackResult(iq, success, predictions, probabilities, psr_db, steps, capped & ~success)


def mean_logits(model: Model, iq: Tensor) -> Tensor:
    """[batch, n] to logits [batch, classes], averaged over each row's whole windows."""
    require(
        iq.shape[1] >= model.window,
        f"model {model.name} takes windows of {model.window} samples, but these have {iq.shape[1]}",
    )
    windows = iq.unfold(1, model.window, model.window).flatten(0, 1)
    with torch.no_grad():
        logits = torch.cat([model(part) for part in windows.split(rows_per_batch(model.window, iq.device))])
    return torch.mean(logits.float().view(len(iq), -1, logits.shape[1]), 1)

"""What an attack is given, what it aims at, and the judgement of its result."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from gr_fhadv.attacks.budget import Budget, energy_allowed, energy_of, features_of
from gr_fhadv.compute import rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.checks import NoGradient


@dataclass(frozen=True)
class AttackResult:
    """What an attack made. All but `iq` and `probabilities` are [batch], and judged on those very samples.

    iq: the perturbed windows, in the input's layout.
    success: the class is wrong, or is the target. A window that was wrong before counts too.
    predictions: the model's classes. probabilities: [batch, classes].
    psr_db: achieved, in dB over `signal_power` or else the input's own power.
    steps: taken to find the perturbation; for `Strongest`, the steps and queries of all its attacks.
    timed_out: the step cap ended an attack that still had budget.
    stuck: the attack failed with nothing to follow, such as a gradient of zero. That says nothing of robustness.
    """

    iq: Tensor
    success: Tensor
    predictions: Tensor
    probabilities: Tensor
    psr_db: Tensor
    steps: Tensor
    timed_out: Tensor
    stuck: Tensor


@dataclass
class Goal:
    """Per row: the true class and, where only one wrong class will do, that class."""

    labels: Tensor
    targets: Tensor | None = None

    def rows(self, rows: Tensor | slice) -> "Goal":
        return Goal(self.labels[rows], None if self.targets is None else self.targets[rows])

    def rivals(self, logits: Tensor) -> Tensor:
        """The class to raise: the target, or else the likeliest wrong one."""
        if self.targets is not None:
            return self.targets
        return logits.scatter(1, self.labels[:, None], -math.inf).argmax(1)

    def margin(self, logits: Tensor, soft: bool = False) -> Tensor:
        """[rows]: the wrong class's lead in logits, positive where the attack has won.

        The soft form's gradient is parallel to cross-entropy's, but does not underflow on a confident window.
        """
        own = (self.labels if self.targets is None else self.targets)[:, None]
        others = logits.scatter(1, own, -math.inf)
        lead = (others.logsumexp(1) if soft else others.amax(1)) - logits.gather(1, own)[:, 0]
        return lead if self.targets is None else -lead


def input_gradient(objective: Tensor, leaf: Tensor, again: bool = False) -> Tensor:
    """The gradient of a scalar at the model's input. `again` keeps the graph for another."""
    gradient = None
    if objective.requires_grad:
        (gradient,) = torch.autograd.grad(objective, leaf, retain_graph=again, allow_unused=True)
    if gradient is None:
        raise NoGradient("the model")
    gradient = gradient.resolve_conj().contiguous()
    (torch.view_as_real(gradient) if gradient.is_complex() else gradient).nan_to_num_(0, 0, 0)
    return gradient


@dataclass(frozen=True)
class Problem:
    """The windows `iq`, complex64 [rows, n], that `model` should get wrong.

    energy: float64 [rows], of each window. reference: of its clean signal, to which the PSR refers.
    mask: bool [rows, n], the samples that may change. psr_db, epsilon: the limits, as in `Attack`.
    doubt: the lead in logits below which a win on a randomised model may be luck.
    """

    model: Model
    iq: Tensor
    goal: Goal
    energy: Tensor
    reference: Tensor
    mask: Tensor | None
    psr_db: float | None = None
    epsilon: float | None = None
    doubt: float = 0.0

    @classmethod
    def checked(cls, model: Model, iq: Tensor, labels: Any, targets: Any, power: Any, mask: Tensor | None) -> "Problem":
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

    def rows(self, rows: Tensor | slice) -> "Problem":
        """The same problem for some of the windows."""
        mask = None if self.mask is None else self.mask[rows]
        parts = self.iq[rows], self.goal.rows(rows), self.energy[rows], self.reference[rows], mask
        return Problem(self.model, *parts, self.psr_db, self.epsilon, self.doubt)

    @cached_property
    def allowed(self) -> Tensor:
        """float64 [rows]: the energy that may be added to each window."""
        return energy_allowed(self.psr_db, self.reference, self.energy)

    @cached_property
    def rms(self) -> Tensor:
        """[rows, 1]: of each window."""
        return (self.energy / self.iq.shape[1]).sqrt().float()[:, None]

    def budget(self, epsilon: Tensor | None = None) -> Budget:
        """The limits, with a method's own `epsilon` [rows, 1] in place of the problem's."""
        if epsilon is None:
            epsilon = torch.full_like(self.rms, math.inf) if self.epsilon is None else self.epsilon * self.rms
        return Budget(self.iq, self.allowed, epsilon, self.mask)

    def logits(self, delta: Tensor) -> Tensor:
        """[rows, classes], with complex [rows, n] `delta` added."""
        return mean_logits(self.model, self.iq + delta)

    def gradient(self, delta: Tensor) -> Tensor:
        """complex [rows, n]: the direction in which the wrong class's lead grows fastest, with `delta` added."""
        leaf = (self.iq + delta).detach().requires_grad_()
        lead = self.goal.margin(self.model(leaf).float(), soft=True).sum()
        return input_gradient(lead, leaf)

    def result(
        self, iq: Tensor, logits: Tensor, spent: Tensor, steps: Tensor, capped: Tensor, stuck: Tensor | None = None
    ) -> AttackResult:
        """Judge perturbed windows by their logits. spent: the energy added. capped: the steps ran out.

        stuck: there was nothing to follow; by default, where nothing was added.
        """
        predictions, goal = logits.argmax(1), self.goal
        success = predictions != goal.labels if goal.targets is None else predictions == goal.targets
        success &= (self.energy > 0) & logits.isfinite().all(1)  # silence has no class to evade
        psr_db = 10 * torch.log10(spent / self.reference.clamp_min(1e-300)).float()
        probabilities = logits.softmax(1).nan_to_num(1 / logits.shape[1])
        stuck = (spent == 0 if stuck is None else stuck) & ~success & (self.energy > 0)
        return AttackResult(iq, success, predictions, probabilities, psr_db, steps, capped & ~success, stuck)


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

"""What all attacks share: input checks, the budget, and the judgement of success. A subclass gives a step."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from gr_fhadv.attacks.names import DEFAULT_PSR_DB
from gr_fhadv.compute import across_cores, keep_freed_memory, rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.models.adapter import as_model, evaluating
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.channel import unit_noise

_ROUNDING = 2.5e-7  # twice float32's relative step: adding a perturbation may not round past its budget
_BATCHES_AT_ONCE = 8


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


@dataclass
class Step:
    """What one step may use. Features are real: delta and gradients are [rows, features].

    epsilon, stride: [rows, 1], in the features' own units.
    gradient: of a scalar made from `logits`. slope: the gradient of the attack's margin, seen
    through a fixed noise of the given RMS, relative to the signal's.
    memory: [rows, ...] tensors that the attack wants back at its next step.
    """

    number: int
    delta: Tensor
    epsilon: Tensor
    stride: Tensor
    logits: Tensor
    goal: Goal
    gradient: Callable[[Tensor], Tensor]
    slope: Callable[[float], Tensor]
    memory: dict[str, Tensor]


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

    def first_delta(self, epsilon: Tensor, features: int) -> Tensor | None:
        """A starting point other than zero."""
        return None

    def propose(self, step: Step) -> Tensor:
        """The next perturbation; it may overwrite `step.delta`. The caller clips it and checks its power."""
        raise NotImplementedError

    def goal_for(self, job: "Job") -> Goal:
        return job.goal

    @property
    def shrinks_to_fit(self) -> bool:
        """Whether a step past the power budget is scaled back onto it, rather than ending the attack."""
        return True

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
        known = as_model(model, getattr(model, "window", None) or given.shape[-1])
        with torch.inference_mode(False), torch.enable_grad(), evaluating(known):
            windows = torch.complex(*given.float().unbind(1)) if split else given
            windows = windows.to(known.device, torch.complex64).resolve_conj().contiguous()
            job = Job.checked(known, windows, labels, targets, signal_power, mask)
            if self.over_air:
                from gr_fhadv.attacks.over_air import attack_rows

                parts = [attack_rows(self, job)]
            else:
                size = rows_per_batch(known.window, known.device) * _BATCHES_AT_ONCE
                parts = [_Search(self, job.rows(first, size)).run() for first in range(0, len(windows), size)]
        fields = {
            name: (torch.cat([vars(part)[name] for part in parts]) if parts[1:] else value).to(given.device)
            for name, value in vars(parts[0]).items()
        }
        if split:
            fields["iq"] = torch.stack([fields["iq"].real, fields["iq"].imag], 1)
        return AttackResult(**fields)


def _energy(features: Tensor) -> Tensor:
    """[rows, features] to float64 [rows]. Short partial sums keep float32's error near one rounding."""
    pieces = math.gcd(features.shape[1], 512)
    norms = torch.linalg.vector_norm(features.view(len(features), pieces, -1), dim=2)
    return torch.sum(norms.double().square(), 1)


def _features(iq: Tensor) -> Tensor:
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

        energy = _energy(_features(iq))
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


@dataclass
class _Search:
    """One attack on some windows. Those that are finished leave, and the rest are batched anew."""

    attack: Attack
    job: Job
    memory: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        attack, job = self.attack, self.job
        count, samples = job.iq.shape
        require(
            samples == job.model.window,
            f"model {job.model.name} takes windows of {job.model.window} samples, but these have {samples}",
        )
        job.goal = attack.goal_for(job)
        self.clean = _features(job.iq)
        rms = (job.energy / samples).sqrt().float()[:, None]
        self.budget = torch.full_like(job.energy, math.inf)
        if attack.psr_db is not None:
            room = (job.reference * 10 ** (attack.psr_db / 10)).sqrt() * (1 - 1e-5) - _ROUNDING * job.energy.sqrt()
            self.budget = room.clamp_min(0).square()
        full = (self.budget / (2 * samples)).sqrt().float()[:, None]
        epsilon = attack.derive_epsilon(full) if attack.epsilon is None else attack.epsilon * rms
        self.stride = attack.derive_stride(epsilon, full, 2 * samples) if attack.step is None else attack.step * rms
        largest = torch.maximum(self.clean.amax(1, keepdim=True), -self.clean.amin(1, keepdim=True))
        self.epsilon = (epsilon * (1 - _ROUNDING) - _ROUNDING * largest).clamp_min(0)
        self.free = None if job.mask is None else job.mask.repeat_interleave(2, 1).float()
        self.delta = torch.zeros_like(self.clean)
        self.spent = torch.zeros_like(job.energy)
        self.logits = self.clean.new_zeros(count, len(job.model.labels))
        self.steps = torch.zeros_like(job.goal.labels)

    def run(self) -> AttackResult:
        job, cap = self.job, self.attack.step_cap
        size = rows_per_batch(job.model.window, job.iq.device)
        active = torch.arange(len(job.iq), device=job.iq.device)
        start = self.attack.first_delta(self.epsilon, self.clean.shape[1])
        if start is not None:
            if self.attack.early_stop:
                self.logits = mean_logits(job.model, job.iq)
                active = active[job.goal.margin(self.logits) <= self.attack.margin]
            if len(active):
                self._accept(active, start[active])
        for number in range(cap + 1):
            if not len(active):
                break
            cores = min(job.model.cores, len(active))
            batches = active.tensor_split(cores * math.ceil(len(active) / size / cores))
            advance = partial(self._advance, number=number, last=number == cap)
            active = torch.cat(across_cores(advance, batches) if cores > 1 else list(map(advance, batches)))
        iq = torch.view_as_complex((self.clean + self.delta).unflatten(1, (-1, 2)))
        return job.result(iq, self.logits, self.spent, self.steps, self.steps == cap)

    @cached_property
    def _noise(self) -> Tensor:
        return _features(unit_noise(self.job.iq.shape[1], self.attack.seed)[None]).to(self.job.iq.device)

    def _logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.job.model(torch.view_as_complex(features.unflatten(1, (-1, 2))))
        return logits.float()

    def _advance(self, rows: Tensor, number: int, last: bool) -> Tensor:
        """Judge these rows as they stand, take one step, and return those that go on."""
        attack, delta = self.attack, self.delta.index_select(0, rows)
        leaf = self.clean.index_select(0, rows).add_(delta).requires_grad_(not last)
        with torch.set_grad_enabled(not last):
            logits = self._logits(leaf)
        self.logits[rows] = seen = logits.detach()
        goal = self.job.goal.rows(rows)
        going = self.job.energy[rows] > 0
        if attack.early_stop:
            going &= goal.margin(seen) <= attack.margin
        if last or not going.any():
            return rows[:0]

        def gradient(objective: Tensor, again: bool = True) -> Tensor:
            slope = input_gradient(objective, leaf, again)
            return slope if self.free is None else slope.mul_(self.free[rows])

        def slope(dither: float) -> Tensor:
            scores = logits
            if dither:
                size = dither * (self.job.reference[rows, None] / self.job.iq.shape[1]).sqrt().float()
                scores = self._logits(leaf + size * self._noise)
            return gradient(goal.margin(scores, attack.soft_margin).sum(), again=False)

        memory = {name: values[rows] for name, values in self.memory.items()} if number else {}
        step = Step(number, delta, self.epsilon[rows], self.stride[rows], logits, goal, gradient, slope, memory)
        proposal = attack.propose(step)
        for name, values in memory.items():
            self.memory.setdefault(name, values.new_empty(len(self.delta), *values.shape[1:]))[rows] = values
        if not going.all():
            rows, proposal = rows[going], proposal[going]
        rows = self._accept(rows, proposal)
        self.steps[rows] += 1
        return rows

    def _accept(self, rows: Tensor, proposal: Tensor) -> Tensor:
        """Enforce mask, epsilon and power. Returns the rows whose perturbation could change."""
        epsilon, budget = self.epsilon[rows], self.budget[rows]
        torch.maximum(torch.minimum(proposal, epsilon, out=proposal), -epsilon, out=proposal)
        if self.free is not None:
            proposal *= self.free[rows]
        energy = _energy(proposal)
        over = energy > budget
        if self.attack.shrinks_to_fit:
            if over.any():
                proposal *= torch.where(over, budget / energy, 1).sqrt().float()[:, None]
            energy, moved = torch.minimum(energy, budget), energy > 0
        else:
            moved = ~over & (energy > 0)
            for row in torch.nonzero(moved & (energy == self.spent[rows]))[:, 0].tolist():
                moved[row] = not torch.equal(proposal[row], self.delta[rows[row]])
        if not moved.all():
            rows, proposal, energy = rows[moved], proposal[moved], energy[moved]
        self.delta.index_copy_(0, rows, proposal)
        self.spent[rows] = energy
        return rows

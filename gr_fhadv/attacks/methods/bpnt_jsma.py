"""The paper's BPNT-JSMA: each step moves the most salient share of the features."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.digital.rounds import DEFAULT_STEPS, Pace, rounds
from gr_fhadv.attacks.digital.search import Search
from gr_fhadv.attacks.digital.spectral import search_on_spectra
from gr_fhadv.attacks.digital.trim import trim
from gr_fhadv.attacks.iterative import IterativeAttack
from gr_fhadv.attacks.problem import Goal, Problem, input_gradient, mean_logits
from gr_fhadv.attacks.step import AirSizes, Saliency, Step, StepRule, soft_margin_gradient, tangential
from gr_fhadv.errors import require

# The paper gives no sizes or schedule. These, and the presets', won most often on validation windows.
_FIRST_STEPS = 8  # most windows fall within these, which are all of one size
_LARGEST, _SMALLEST = 3.0, 0.1  # later steps shrink over each round, between these multiples of the first
_SAMPLING = 61  # a prime, so that the sample does not lock onto a frame length


def kth_largest(scores: Tensor, k: int) -> Tensor:
    """[rows, features] to each row's k-th largest value, [rows, 1]."""
    if scores.device.type != "cpu" or scores.shape[1] < 64 * _SAMPLING:
        return scores.topk(k, sorted=False).values.amin(1, keepdim=True)
    thresholds = []
    for row in scores.numpy():
        # A sample brackets the answer, so that only the few values in between need ordering.
        sample = np.sort(row[::_SAMPLING])[::-1]
        rank, slack = k // _SAMPLING, int(4 * math.sqrt(k / _SAMPLING)) + 2
        above = row > sample[max(rank - slack, 0)]
        between = row.compress((row >= sample[min(rank + slack, len(sample) - 1)]) ^ above)
        missing = k - np.count_nonzero(above)
        pool, place = (between, missing) if 0 < missing <= len(between) else (row, k)
        thresholds.append(np.partition(pool, -place)[-place])
    return torch.from_numpy(np.array(thresholds))[:, None]


def _two_sided_saliency(logits: Tensor, goal: Goal, leaf: Tensor) -> Tensor:
    """Eq. 13 on the logits, signed with the direction in which each feature should move."""
    raised = logits.gather(1, goal.rivals(logits)[:, None]).sum()
    own, others = input_gradient(raised, leaf, again=True), input_gradient(logits.sum() - raised, leaf)
    scale = own.abs().amax(1, keepdim=True).clamp_min(1e-30)  # the product would underflow at high gain
    return (-(own / scale) * (others / scale)).relu_().mul_(own.sign_())


@dataclass(frozen=True)
class Preset:
    """epsilon, step: the L2 length of moving a step's features that far, as a share of what the PSR allows.
    Without a step, two and a half steps reach epsilon.
    saliency: what ranks the features. one_map: rank them once, and count only the class ranked for as a win.
    spectral: the features are those of short FFTs, not samples.
    projects: at the power budget, scale back and go on in further rounds, instead of failing.
    trim: steps after a win that look for less power.
    """

    epsilon: float
    step: float | None
    saliency: Saliency = soft_margin_gradient
    one_map: bool = False
    spectral: bool = False
    projects: bool = True
    trim: int = 0


_REFRESHED = Preset(epsilon=0.33, step=None, saliency=_two_sided_saliency, projects=False)
PRESETS = {
    "default": Preset(epsilon=3, step=0.3, trim=10),
    "spectral": Preset(epsilon=math.inf, step=0.4, spectral=True, trim=3),
    "refreshed": _REFRESHED,
    "paper": replace(_REFRESHED, one_map=True),
}


@dataclass(kw_only=True)
class BPNTJSMA(IterativeAttack):
    """Batch-feature-point non-targeted JSMA. `step` is the paper's theta, and `psr_db` its lambda.

    fraction: the share of the features that one step moves.
    preset: "default" ranks features by the margin's gradient, and goes on at the power budget. "spectral" does so on
    short FFTs, which is faster but changes every sample. "refreshed" computes Eq. 13 at each step, and fails at the
    budget. "paper" is Algorithm 1 as printed.
    price: from 0 to 1, how much of the gradient's part along the perturbation is left out of the ranking.
    trim: steps after a win that look for one with less power; they count toward `steps`. The preset's if None.
    """

    fraction: float = 0.08
    preset: str = "default"
    price: float = 0.9
    trim: int | None = None

    default_steps = DEFAULT_STEPS
    air = AirSizes(steps=400, epsilon=60.0, step=1.0)

    def __post_init__(self) -> None:
        require(self.preset in PRESETS, f"the preset is one of {', '.join(PRESETS)}")
        self._preset = PRESETS[self.preset]
        require(not self._preset.spectral or self.epsilon is None, "preset spectral has no epsilon; use the PSR")
        require(0 < self.fraction <= 1, "fraction must be above 0 and at most 1")
        require(0 <= self.price <= 1, "price must lie from 0 to 1")
        require(self.preset == "default" or not self.over_air, "over the air there is only the default preset")
        require(self.trim is None or self.trim >= 0, "trim must be a number of steps, 0 or more")
        require(not (self.trim and self.over_air), "over the air there is no trimming; the PSR sets the power")
        super().__post_init__()

    @property
    def rule(self) -> StepRule:
        preset = self._preset
        return replace(super().rule, saliency=preset.saliency, stops_at_budget=not preset.projects)

    def sizes(self, full: Tensor, epsilon: Tensor | None, features: int) -> tuple[Tensor, Tensor]:
        if epsilon is not None:
            return epsilon, epsilon / 4
        preset, root = self._preset, math.sqrt(self.fraction)
        epsilon = (full * (preset.epsilon / root)).nan_to_num(0, math.inf)
        return epsilon, epsilon / 2.5 if preset.step is None else full * preset.step / root

    def search(self, problem: Problem) -> Search:
        if self._preset.one_map:
            goal = Goal(problem.goal.labels, problem.goal.rivals(mean_logits(problem.model, problem.iq)))
            problem = replace(problem, goal=goal)
        if self._preset.spectral:
            return search_on_spectra(problem, self.new_search, self._trimmed)
        return self._trimmed(problem)

    def paces(self, problem: Problem) -> list[Pace]:
        return rounds(problem, self.step_cap) if self._preset.projects else super().paces(problem)

    def _trimmed(self, problem: Problem) -> Search:
        search, usual = self.new_search(problem).run(), self._preset.trim if self.early_stop else 0
        trim(search, usual if self.trim is None else self.trim, self._top)
        return search

    def _in_rounds(self, step: Step) -> bool:
        return self._preset.projects and not self.over_air and step.number >= _FIRST_STEPS

    def _signed_map(self, step: Step) -> Tensor:
        if self._preset.one_map:
            if not step.number:
                step.memory["map"] = step.gradient()
            return step.memory["map"].clone()
        if self._preset.projects and step.number:
            return tangential(step.gradient(), step.delta, 1.0 if self._in_rounds(step) else self.price)
        return step.gradient()

    def _top(self, scores: Tensor) -> Tensor:
        """[rows, features] of scores, in place, to 1 on the top `fraction` of them and 0 elsewhere."""
        least = kth_largest(scores, max(int(self.fraction * scores.shape[1]), 1)).clamp_min(1e-38)
        return scores.ge_(least)  # comparing in place gives floats, several times faster than a boolean mask

    def propose(self, step: Step) -> Tensor:
        saliency = self._signed_map(step)
        direction = saliency.sign()
        saliency.abs_()
        if step.number and not self._preset.spectral:  # features that already stand at epsilon drop out
            saliency *= torch.addcmul(step.epsilon, step.delta, direction, value=-1).sign_().relu_()
        size = _LARGEST * (1 - step.progress) ** 2 + _SMALLEST if self._in_rounds(step) else 1
        return step.delta.addcmul_(self._top(saliency).mul_(direction), step.size, value=size)

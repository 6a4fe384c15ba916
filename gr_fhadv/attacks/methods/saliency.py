"""Attacks that move only the most salient features: the paper's BPNT-JSMA, and NT-JSMA."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.digital.search import Search
from gr_fhadv.attacks.digital.spectral import SpectralView
from gr_fhadv.attacks.digital.trim import trim
from gr_fhadv.attacks.job import AttackResult, Goal, Job, features_of, mean_logits
from gr_fhadv.attacks.names import PRESETS
from gr_fhadv.attacks.step import Step, net_of_power
from gr_fhadv.errors import require

_PLAIN_STEPS = 8  # most windows fall within these, which need no second pass to be judged
_ROUND_STEPS = 40
_ROUNDS = 4
_LEAST_STRIDE = 1 / 3  # at a round's end
_STEP_LENGTH = {"default": 0.3, "spectral": 0.4}  # as a share of the whole budget's
_TRIM_STEPS = {"default": 10, "spectral": 3}
_SAMPLING = 61  # a prime, so that the sample does not lock onto a frame length


class _Pace(NamedTuple):
    dither: float
    stride: float  # as a multiple of the attack's own
    price: float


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


def _two_sided_saliency(step: Step) -> Tensor:
    """Eq. 13 on the logits, signed with the direction in which each feature should move."""
    raised = step.logits.gather(1, step.goal.rivals(step.logits)[:, None]).sum()
    own, others = step.gradient(raised), step.gradient(step.logits.sum() - raised)
    scale = own.abs().amax(1, keepdim=True).clamp_min(1e-30)  # the product would underflow at high gain
    return (-(own / scale) * (others / scale)).relu_().mul_(own.sign_())


@dataclass(kw_only=True)
class BPNTJSMA(Attack):
    """Batch-feature-point non-targeted JSMA. `step` is the paper's theta, `psr_db` its lambda.

    fraction: share of the features that one step moves.
    preset: "default" ranks features by the margin's gradient less `price` times their cost in power, and at
    the power budget scales back and goes on. Windows that resist get further rounds, seen through a dither
    that fades. "spectral" does the same on short FFTs of the window: faster,
    but it changes every sample. "refreshed" uses Eq. 13 on the logits, anew
    at each step, and fails at the budget. "paper" is Algorithm 1: as "refreshed", but the map is made once
    and only the class that it was made for counts as success.
    trim: steps after a win, which look for one with less power and count toward `steps`. By default 10,
    3 for "spectral", and none for the other presets or without `early_stop`.
    """

    fraction: float = 0.08
    preset: str = "default"
    price: float = 0.9
    trim: int | None = None

    name = "bpnt-jsma"
    default_steps = _PLAIN_STEPS + _ROUNDS * _ROUND_STEPS
    soft_margin = True
    air_settings = (500, 60.0, 1.0)

    def __post_init__(self) -> None:
        require(self.preset in PRESETS, f"the preset is one of {', '.join(PRESETS)}")
        require(self.preset != "spectral" or self.epsilon is None, "preset spectral has no epsilon; use the PSR")
        require(0 < self.fraction <= 1, "fraction must be above 0 and at most 1")
        require(self.preset == "default" or not self.over_air, "over the air there is only the default preset")
        require(self.trim is None or self.trim >= 0, "trim must be a number of steps, 0 or more")
        require(not (self.trim and self.over_air), "over the air there is no trimming; the PSR sets the power")
        super().__post_init__()

    @property
    def shrinks_to_fit(self) -> bool:
        return self.preset in ("default", "spectral")

    def _trimmed_search(self, job: Job) -> Search:
        search, usual = Search(self, job).run(), _TRIM_STEPS.get(self.preset, 0) if self.early_stop else 0
        trim(search, usual if self.trim is None else self.trim, self._moves)
        return search

    def search(self, job: Job) -> AttackResult:
        if self.preset != "spectral":
            return self._trimmed_search(job).result()
        among_samples, view = Search(self, job), SpectralView(job.model)
        among_cells = self._trimmed_search(view.job_for(job))
        delta = view.samples(torch.view_as_complex(among_cells.delta.unflatten(1, (-1, 2))))
        # The samples have the last word, and a window that their mask or rounding lost is won back there.
        return among_samples.resume(features_of(delta.contiguous()), among_cells.steps).result()

    def derive_epsilon(self, full: Tensor) -> Tensor:
        if self.preset == "spectral":
            return torch.full_like(full, math.inf)
        return full * ((3 if self.shrinks_to_fit else 0.33) / math.sqrt(self.fraction))

    def derive_stride(self, epsilon: Tensor, full: Tensor, features: int) -> Tensor:
        if self.epsilon is not None:
            return epsilon / 4
        return full * _STEP_LENGTH[self.preset] / math.sqrt(self.fraction) if self.shrinks_to_fit else epsilon / 2.5

    def goal_for(self, job: Job) -> Goal:
        if self.preset != "paper":
            return job.goal
        return Goal(job.goal.labels, job.goal.rivals(mean_logits(job.model, job.iq)))

    def _pace(self, number: int) -> "_Pace":
        if not self.shrinks_to_fit or self.over_air or number < _PLAIN_STEPS:
            return _Pace(0.0, 1.0, self.price)
        left = 1 - (number - _PLAIN_STEPS) % _ROUND_STEPS / _ROUND_STEPS
        return _Pace(min(max(2.5 * left - 0.5, 0), 1), min(max(2 * left, _LEAST_STRIDE), 1), 1.0)

    def dither(self, number: int) -> float:
        return self._pace(number).dither

    def _signed_map(self, step: Step) -> Tensor:
        if self.shrinks_to_fit:
            slope = step.slope()
            return net_of_power(slope, step.delta, self._pace(step.number).price) if step.number else slope
        if self.preset == "refreshed":
            return _two_sided_saliency(step)
        if step.number == 0:
            step.memory["map"] = _two_sided_saliency(step)
        return step.memory["map"].clone()

    def _moves(self, saliency: Tensor, step: Step | None = None) -> Tensor:
        """A signed map, which is used up, to -1 or 1 on its top features and 0 elsewhere."""
        direction = saliency.sign()
        saliency.abs_()
        if step and step.number and self.preset != "spectral":  # features that already stand at epsilon drop out
            saliency *= torch.addcmul(step.epsilon, step.delta, direction, value=-1).sign_().relu_()
        count = max(int(self.fraction * saliency.shape[1]), 1)
        least = kth_largest(saliency, count).clamp_min(1e-38)
        # Comparing in place gives floats, several times faster than a boolean mask.
        return saliency.ge_(least).mul_(direction)

    def propose(self, step: Step) -> Tensor:
        moves = self._moves(self._signed_map(step), step)
        return step.delta.addcmul_(moves, step.stride, value=self._pace(step.number).stride)


@dataclass(kw_only=True)
class NTJSMA(Attack):
    """Wiyatno and Xu's non-targeted JSMA: each step moves the best pair of features by `step`; no epsilon.

    On the margin, a pair's saliency is the square of its summed slopes. The best pair is therefore the two
    steepest features, and the matrix of all pairs is never needed.
    """

    name = "nt-jsma"
    default_steps = 200

    def __post_init__(self) -> None:
        require(self.epsilon is None, "nt-jsma has no epsilon; limit it with the PSR")
        super().__post_init__()

    @property
    def shrinks_to_fit(self) -> bool:
        return False

    def derive_epsilon(self, full: Tensor) -> Tensor:
        return torch.full_like(full, math.inf)

    def derive_stride(self, epsilon: Tensor, full: Tensor, features: int) -> Tensor:
        return full * math.sqrt(features / 2 / min(self.default_steps, features / 8))

    def propose(self, step: Step) -> Tensor:
        slope = step.slope()
        # A feature that has moved leaves the search, as in the original.
        pair = slope.abs().mul_(step.delta.clone().eq_(0)).topk(2, sorted=False).indices
        return step.delta.scatter_add_(1, pair, slope.gather(1, pair).sign() * step.stride)

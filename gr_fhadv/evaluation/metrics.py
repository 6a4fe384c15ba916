"""The paper's similarity measure, and 95% intervals."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from gr_fhadv.evaluation.rows import Row

_Z = 1.959964  # 95% of a normal distribution lies within so many standard deviations


def ssim(clean: Tensor, perturbed: Tensor) -> Tensor:
    """The paper's Eq. 22 on the I and Q values of `clean` and `perturbed`, complex [batch, n]; [batch], at most 1."""
    first, second = (torch.view_as_real(iq).flatten(1).double() for iq in (clean, perturbed))
    first, second = first - first.mean(1, keepdim=True), second - second.mean(1, keepdim=True)
    constant = 1e-200
    return ((first * second).sum(1) + constant) / ((first.square().sum(1) * second.square().sum(1)).sqrt() + constant)


def decibels(ratio: float) -> float | None:
    return 10 * math.log10(ratio) if ratio > 0 else None


def share(name: str, hits: float, total: float, effective: float | None = None) -> Row:
    """A rate with Wilson's interval, as if from `effective` independent trials."""
    if not total:
        return dict.fromkeys((name, f"{name}_low", f"{name}_high"))
    rate, trials = hits / total, effective or total
    middle = (rate + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    half = _Z * math.sqrt(rate * (1 - rate) / trials + _Z**2 / (4 * trials**2)) / (1 + _Z**2 / trials)
    return {
        name: rate,
        f"{name}_low": min(max(middle - half, 0), rate),
        f"{name}_high": max(min(middle + half, 1), rate),
    }


def share_by_burst(name: str, hits: Sequence[int], totals: Sequence[int]) -> Row:
    """Windows of one burst are alike, so the interval rests on how much the bursts differ."""
    total, bursts = sum(totals), len(totals)
    rate = sum(hits) / max(total, 1)
    spread = sum((hit - rate * count) ** 2 for hit, count in zip(hits, totals, strict=True))
    variance = spread / max(total, 1) ** 2 * bursts / max(bursts - 1, 1)
    effective = min(max(rate * (1 - rate) / variance, bursts), total) if variance else bursts
    return share(name, sum(hits), total, effective)


def moments(values: Tensor) -> list[float]:
    """Count, sum and sum of squares, which can be added up over batches."""
    return [len(values), float(values.double().sum()), float(values.double().square().sum())]


def mean(name: str, count: float, total: float, squares: float) -> Row:
    """The mean of values from 0 to 1, from their `moments`, with the normal interval."""
    if not count:
        return share(name, 0, 0)
    middle = total / count
    half = _Z * math.sqrt(max(squares / count - middle**2, 0) / (count - 1)) if count > 1 else math.inf
    return {name: middle, f"{name}_low": max(middle - half, min(middle, 0)), f"{name}_high": min(middle + half, 1)}

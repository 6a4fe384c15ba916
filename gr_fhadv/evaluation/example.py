"""One attacked window, with the saliency that guided the attack."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.problem import Problem, mean_logits
from gr_fhadv.models.adapter import as_model, evaluating, window_of
from gr_fhadv.models.checks import check_model
from gr_fhadv.waveform.layouts import to_complex


class Example(NamedTuple):
    """signal, saliency, perturbation: complex [n]. The saliency is the gradient of the wrong class's lead in logits.

    before, after: the model's class without and with the perturbation. labels: the classes' names.
    psr_db: the power added. sample_rate: samples a second, if known. span: a hop plan's band edges, in Hz.
    """

    signal: NDArray[np.complex64]
    saliency: NDArray[np.complex64]
    perturbation: NDArray[np.complex64]
    before: int
    after: int
    labels: Sequence[str]
    psr_db: float
    sample_rate: float | None
    span: tuple[float, float] | None


def attack_example(model: nn.Module, iq: Any, labels: Any, attack: Attack, **aim: Any) -> Example:
    """Attack a batch of windows, and describe the first whose right class was turned wrong, or else the first.

    iq, labels, and `targets` or `signal_power` among the keywords, are as in the call of an `Attack`.
    """
    clean = to_complex(torch.as_tensor(iq))
    known = as_model(model, window_of(model) or clean.shape[1])
    clean = clean.to(known.device)
    with evaluating(known), torch.enable_grad():
        result, before = attack(known, clean, labels, **aim), mean_logits(known, clean).argmax(1)
        checks = check_model(known, clean)
        problem = Problem.checked(checks.searched, clean, labels, aim.get("targets"), None, None)
        row = int((result.success & (before == problem.goal.labels)).int().argmax())
        saliency = torch.zeros_like(clean[row : row + 1])
        if checks.has_gradient:
            saliency = problem.rows(slice(row, row + 1)).gradient(saliency)
    signal, gradient, added = (part.numpy(force=True) for part in (clean[row], saliency[0], (result.iq - clean)[row]))
    classes = int(before[row]), int(result.predictions[row]), known.labels
    span = known.plan.span if known.plan and known.sample_rate else None
    return Example(signal, gradient, added, *classes, float(result.psr_db[row]), known.sample_rate, span)

"""From single windows' outcomes to a row of results, by way of sums that take no more memory for more windows."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.problem import AttackResult, mean_logits
from gr_fhadv.compute import rows_per_batch
from gr_fhadv.datasets.generated import Batch
from gr_fhadv.evaluation.metrics import decibels, mean, moments, share, ssim
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import decide
from gr_fhadv.models.verdict import FOREIGN, NO_SIGNAL, REASONS

Tally = dict[str, Any]  # counts and sums, or lists of them; two tallies add up key by key
NO_GRADIENT, STUCK = "no gradient", "could not move"  # why a row has no figures
_MOST_STUCK = 0.05  # of the windows; a few dead units do not void a row, and are counted in it
_WITHHELD = ("accuracy", "asr", "asr_among_right", "acac", "actc", "acac_over_all", "actc_over_all", "atc_seconds")


class Heard(NamedTuple):
    """probabilities: [batch, classes]. reasons: how many windows the detector gave no class, if it can tell."""

    probabilities: Tensor
    reasons: dict[str, int]

    @property
    def classes(self) -> Tensor:
        """[batch], and -1 where the model's output is not finite."""
        return torch.where(self.probabilities.isfinite().all(1), self.probabilities.argmax(1), -1)


def listen(model: Model, iq: Tensor) -> Heard:
    """One pass of the model, which for a randomised one is a fresh draw."""
    probabilities = mean_logits(model, iq).softmax(1).cpu()
    if model.presence_span != model.window:  # the windows are too short for the detector
        return Heard(probabilities, {})
    codes = torch.cat([decide(model, part, True)[0] for part in iq.split(rows_per_batch(model.window, iq.device))])
    reasons = [REASONS[code] for code in codes.tolist() if code < 0]
    return Heard(probabilities, {"no_signal": reasons.count(NO_SIGNAL), "foreign": reasons.count(FOREIGN)})


def tally_verdicts(labels: Tensor, before: Heard, after: Heard, target: int | None) -> Tally:
    """What one listener made of windows of these true classes, without and with an attack."""
    labels, classes, given = labels.cpu(), after.probabilities.shape[1], after.classes
    right, judged = before.classes == labels, given >= 0
    won = (given != labels) & judged if target is None else given == target
    pairs = torch.bincount((labels * classes + given)[judged], minlength=classes**2)
    return {
        "windows": len(labels),
        "right_before": int(right.sum()),
        **after.reasons,
        "not_finite": int((~judged).sum()),
        "confusion": pairs.view(classes, classes).tolist(),
        "successes": int(won.sum()),
        "successes_among_right": int((won & right).sum()),
        "acac": moments(after.probabilities.amax(1)[won]),
        "actc": moments(after.probabilities.gather(1, labels[:, None])[won, 0]),
    }


def tally_attack(batch: Batch, result: AttackResult, seconds: float) -> Tally:
    """What an attack did to the samples, whoever listens."""
    changed = (torch.view_as_real(result.iq) != torch.view_as_real(batch.iq)).float().mean((1, 2))
    return {
        "seconds": seconds,
        "ssim": moments(ssim(batch.iq, result.iq)),
        "changed": moments(changed),
        "psr": float((10 ** (result.psr_db.double() / 10)).sum()),
        "power_known": int(batch.power.isfinite().sum()),
        "timeouts": int(result.timed_out.sum()),
        "stuck": int(result.stuck.sum()),
    }


def add_up(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        total |= {key: np.add(total.get(key, 0), value).tolist() for key, value in tally.items()}
    return total


def summarise(tally: Mapping[str, Any]) -> Row:
    """Accuracy and success are those of the logits; `no_signal` and `foreign` count the detector's verdicts apart.

    Where the attack could not move, its failure says nothing of the model, so the row has a `problem` and no rates.
    """
    count, confusion = tally["windows"], np.array(tally["confusion"])
    right, independent = tally["right_before"], tally.get("independent", count)
    row = {"windows": count, "right_before": right, **share("accuracy", int(confusion.trace()), count, independent)}
    row |= {key: tally.get(key) for key in ("no_signal", "foreign", "not_finite", "confusion")}
    if tally.get(NO_GRADIENT):
        return _withheld(row, NO_GRADIENT)
    if "seconds" not in tally:
        return row
    successes = tally["successes"]
    row |= {
        "successes": successes,
        **share("asr", successes, count, independent),
        **share("asr_among_right", tally["successes_among_right"], right, right * independent / count),
        **mean("acac", *tally["acac"]),
        **mean("actc", *tally["actc"]),
        "acac_over_all": tally["acac"][1] / count,
        "actc_over_all": tally["actc"][1] / count,
        "atc_seconds": tally["seconds"] / successes if successes else None,
        **mean("ssim", *tally["ssim"]),
        "psr_db": decibels(tally["psr"] / count) if math.isfinite(tally["psr"]) else None,
        "psr_reference": "signal" if tally["power_known"] == count else "input",
        **mean("changed", *tally["changed"]),
        "timeouts": tally["timeouts"],
        "stuck": tally["stuck"],
    }
    return _withheld(row, STUCK) if tally["stuck"] > _MOST_STUCK * count else row


def _withheld(row: Row, problem: str) -> Row:
    rates = [f"{name}{end}" for name in _WITHHELD for end in ("", "_low", "_high")]
    return row | dict.fromkeys([*(key for key in rates if key in row), "confusion"]) | {"problem": problem}

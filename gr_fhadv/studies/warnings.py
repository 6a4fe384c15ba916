"""What a reader must be told before trusting an evaluation's figures."""

from collections.abc import Sequence

from torch import Tensor

from gr_fhadv.evaluation.rows import ALL, NO_ATTACK, Row
from gr_fhadv.models.base import Model
from gr_fhadv.models.checks import check_model
from gr_fhadv.reports.columns import direct, values, where


def model_warnings(models: Sequence[Model], iq: Tensor) -> list[str]:
    """What the checks for gradient masking, randomness and training mode find, on these windows."""
    return [f"{model.name}: {finding}" for model in models for finding in check_model(model, iq).findings]


def row_warnings(rows: Sequence[Row]) -> list[str]:
    """Attacks that gave no result, and models that do no better than guessing without one."""
    warnings, rows = [], where(direct(rows), snr_db=ALL)
    for model in values(rows, "model"):
        own = where(rows, model=model)
        for problem in values(own, "problem"):
            attacks = ", ".join(values(where(own, problem=problem), "attack"))
            advice = "" if "strongest" in attacks else " Go by `strongest`."
            warnings.append(f"{model}: No result for {attacks} ({problem}). That is not robustness.{advice}")
        for clean in where(own, attack=NO_ATTACK):
            if clean["accuracy_high"] < 1.5 / len(clean["confusion"]):
                warnings.append(
                    f"{model}: Even without an attack it is right in only {clean['accuracy']:.1%} of windows. Check "
                    "its weights, its `layout`, the samples' scale and the order of the classes."
                )
    return warnings

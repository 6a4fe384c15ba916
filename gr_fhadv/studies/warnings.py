"""What a reader must be told before trusting an evaluation's figures."""

from collections.abc import Sequence

from torch import Tensor

from gr_fhadv.evaluation.rows import NO_ATTACK, Row
from gr_fhadv.models.base import Model
from gr_fhadv.models.checks import check_model
from gr_fhadv.reports.columns import direct, values, where

_NEAR_CHANCE = 0.05


def model_warnings(models: Sequence[Model], iq: Tensor) -> list[str]:
    """What the checks for gradient masking, randomness and training mode find, on these windows."""
    return [f"{model.name}: {finding}" for model in models for finding in check_model(model, iq).findings]


def row_warnings(rows: Sequence[Row]) -> list[str]:
    """From a summary's rows: attacks that gave no result, and models that do no better than guessing without one."""
    warnings = []
    for model in values(rows, "model"):
        own = where(direct(rows), model=model)
        digital = own[0]["kind"] == "digital"
        for problem in values(own, "problem"):
            failed = where(own, problem=problem)
            text = f"{model}: No result for {', '.join(values(failed, 'attack'))} ({problem}). That is not robustness."
            if fooled := max(row.get("successes", 0) / row["windows"] for row in failed):
                text += f" Even so, up to {fooled:.1%} of windows were wrong."
            if digital and not any(row.get("problem") for row in where(own, attack="strongest")):
                text += " Go by the method strongest."
            warnings.append(text)
        for clean in where(own, attack=NO_ATTACK):
            if clean["accuracy"] < 1 / len(clean["confusion"]) + _NEAR_CHANCE:
                causes = "its weights and `layout`, the samples' scale, and the order of the classes"
                warnings.append(
                    f"{model}: Even without an attack it is right in only {clean['accuracy']:.1%} of windows. "
                    + (f"Check {causes}." if digital else "It may not have been trained for this channel.")
                )
    return warnings

"""What a model's outputs have to do with a hop plan's classes."""

from pathlib import Path

from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


def plan_for(model: Model, given: HopPlan | str | Path | None = None, *others: tuple[str, HopPlan | None]) -> HopPlan:
    """`choose_plan`, with the model's own plan among the sources."""
    return choose_plan(given, *others, (f"model {model.name}", model.plan))


def shares_classes(model: Model, plan: HopPlan) -> bool:
    """Whether output k of the model is class k of the plan.

    It is if the model was made for a plan, has the plan's names, or has as many outputs and no names at all.
    """
    numbered = tuple(map(str, range(len(plan.classes))))
    return model.labels in (plan.labels, numbered) if model.plan is None else len(model.labels) == len(plan.classes)


def check_fits_plan(model: Model, plan: HopPlan) -> None:
    """For scoring a model on signals generated from `plan`."""
    require(
        model.sample_rate in (None, plan.sample_rate),
        f"model {model.name} takes {model.sample_rate} samples a second, but the hop plan has "
        f"{plan.sample_rate:g}; give a --plan at its rate, or labelled captures",
    )
    plan_for(model, plan)
    require(
        shares_classes(model, plan),
        f"model {model.name} has {len(model.labels)} classes ({', '.join(model.labels[:6])}) that are not the hop "
        f"plan's {len(plan.classes)} ({'; '.join(plan.labels[:6])}); give its --plan, or labelled captures",
    )

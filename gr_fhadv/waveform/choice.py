"""The one place that decides which hop plan applies."""

from dataclasses import fields, replace
from pathlib import Path

from gr_fhadv.errors import require
from gr_fhadv.waveform.plan import HopPlan


def _unnamed(plan: HopPlan) -> HopPlan:
    return replace(plan, classes=tuple(replace(kind, name="") for kind in plan.classes))


def _difference(first: HopPlan, second: HopPlan) -> str:
    """The first setting in which two plans differ, or "". Classes' names do not change the signal."""
    first, second = _unnamed(first), _unnamed(second)
    for field in fields(HopPlan):
        values = [getattr(plan, field.name) for plan in (first, second)]
        if values[0] != values[1]:
            shown = ["; ".join(plan.labels) for plan in (first, second)] if field.name == "classes" else values
            return f"{field.name} {shown[0]} against {shown[1]}"
    return ""


def choose_plan(given: HopPlan | str | Path | None = None, *others: tuple[str, HopPlan | None]) -> HopPlan:
    """The plan that all sources agree on, or the paper's if none has one; an error names two that disagree.

    given: the user's own choice, as a plan or a TOML file.
    others: (whose, plan or None), such as ("model compact", model.plan) or (recording.name, recording.plan).
    """
    sources = [("the plan given", HopPlan.load(given) if given else None), *others]
    known = [(whose, plan) for whose, plan in sources if plan is not None]
    for whose, plan in known[1:]:
        difference = _difference(known[0][1], plan)
        require(not difference, f"{known[0][0]} and {whose} have different hop plans: {difference}")
    return known[0][1] if known else HopPlan()

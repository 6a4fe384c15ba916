"""Loading a study's models, and making sure that they, the data and the hop plan agree."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from gr_fhadv.compute import keep_freed_memory
from gr_fhadv.datasets.arrays import ArrayWindows
from gr_fhadv.datasets.sources import Source, refuse_unused
from gr_fhadv.errors import require
from gr_fhadv.models.adapter import as_model, prefer_layout, window_of
from gr_fhadv.models.base import Model
from gr_fhadv.models.plans import check_fits_plan, shares_classes
from gr_fhadv.models.store import load_models
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan

ModelSource = str | Path | nn.Module
PlanSource = HopPlan | str | Path | None


def open_models(given: Sequence[ModelSource], source: Source) -> list[Model]:
    """A model for each name, file or module. Modules stay in their mode and on their device."""
    keep_freed_memory()
    layout, window = source.form if isinstance(source, ArrayWindows) else (None, None)
    loaded = load_models([str(each) for each in given if not isinstance(each, nn.Module)])
    models = {
        each: as_model(each, window_of(each) or window) if isinstance(each, nn.Module) else loaded[str(each)]
        for each in dict.fromkeys(given)
    }
    for each, model in models.items():
        require(
            window in (None, model.window),
            f"model {model.name} takes windows of {model.window} samples, not {window}; give a --model made for these",
        )
        if layout and model is not each:
            prefer_layout(model, layout)
    return [models[each] for each in given]


def plans_in(source: Source) -> list[tuple[str, HopPlan | None]]:
    return [] if isinstance(source, ArrayWindows) else [(recording.name, recording.plan) for recording in source]


def agreed_plan(models: Sequence[Model], source: Source, given: PlanSource) -> HopPlan:
    """The one hop plan of models, data and user; an error if their plans or their classes differ."""
    named = [model for model in models if model.plan is None and model.labels[0] != "0"]
    for model in named:
        require(model.labels == named[0].labels, f"models {named[0].name} and {model.name} have different classes")
    plan = choose_plan(given, *plans_in(source), *((f"model {model.name}", model.plan) for model in models))
    if isinstance(source, ArrayWindows):
        refuse_unused("is not used with arrays, whose classes are the model's", {"plan": given})
    elif not source:
        for model in models:
            check_fits_plan(model, plan)
    elif given or any(recording.plan for recording in source):
        for model in models:
            require(
                shares_classes(model, plan),
                f"the captures' class numbers are those of a hop plan ({'; '.join(plan.labels[:6])}), but model "
                f"{model.name} has other classes ({', '.join(model.labels[:6])})",
            )
    return plan

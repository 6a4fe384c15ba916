"""`gr_fhadv.train`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch

from gr_fhadv.attacks.methods.generator import Generator, save_generator
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB
from gr_fhadv.datasets import splits
from gr_fhadv.datasets.arrays import ArrayWindows
from gr_fhadv.datasets.sources import Source, open_source, refuse_unused
from gr_fhadv.distributed import Team
from gr_fhadv.errors import require
from gr_fhadv.files import reference_files
from gr_fhadv.models.base import Model
from gr_fhadv.models.store import NETWORKS, save_model
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.studies.folder import checkpoint_for
from gr_fhadv.studies.inputs import ModelSource, PlanSource, agreed_plan, open_models, plans_in
from gr_fhadv.training import generator as generators
from gr_fhadv.training.adversarial import hardening
from gr_fhadv.training.classifier import new_model, train_classifier
from gr_fhadv.training.loop import Recipe
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


def _recipe(defaults: Recipe, given: Mapping[str, Any]) -> Recipe:
    known = {"learning_rate" if each.name == "rate" else each.name: each.name for each in fields(Recipe)}
    for name in given:
        require(name in known, f"`train` has no option '{name}'; the recipe's are {', '.join(known)}")
    recipe = replace(defaults, **{known[name]: value for name, value in given.items() if value is not None})
    if recipe.schedule != "plateau":
        refuse_unused("is only for --schedule plateau", {"patience": given.get("patience")})
    return recipe


def _data(
    model: Model, source: Source, plan: HopPlan, paper: bool, seed: int, origin: float | None
) -> splits.TrainingData:
    if isinstance(source, ArrayWindows):
        return splits.array_data(source.numbered_as(model.labels, f"model {model.name}"), seed)
    if source:
        return splits.capture_data(source, model, seed, origin)
    return (splits.paper_data if paper else splits.generated_data)(plan, seed, length=model.window)


def train(
    model: ModelSource | None = None,
    iq: Any = None,
    labels: Any = None,
    *,
    out: str | Path | None = None,
    start: ModelSource | None = None,
    classes: Sequence[str] | None = None,
    snr_db: Any = None,
    plan: PlanSource = None,
    paper_data: bool = False,
    adversarial: bool = False,
    generator: bool = False,
    psr_db: float | None = None,
    origin: float | None = None,
    reading: Mapping[str, Any] | None = None,
    info: Mapping[str, Any] | None = None,
    force: bool = False,
    device: str | None = None,
    progress: Progress = no_progress,
    **recipe: Any,
) -> Model | Generator:
    """Train a classifier, or a perturbation generator against one, as `fhadv train` does.

    model: one of our networks by name (`compact` by default), which starts from random weights; "file.py:function";
        or a torch module, which is trained in place. start: a trained model to fine-tune instead.
    iq, labels, snr_db, classes, origin, reading: the data, as for `evaluate`. Without any, endless varied signals
        of `plan` are generated, or with `paper_data` the paper's dataset.
    out: a safetensors file to write. Until then OUT.checkpoint lets the same call resume; `force` starts afresh.
    adversarial: also train on attacked windows. generator: train a generator against the trained `model`.
    psr_db: for those two; -10 dB by default. info: further entries for the result's `info`.
    device: "cpu", "cuda" or "cuda:N"; by default where the model is.
    recipe: `learning_rate`, and `schedule`, `epochs`, `epoch_windows`, `batch`, `patience` and `seed` as in `Recipe`.

    Returns the model or generator with its best weights; its `info` holds the validation figures.
    """
    source = open_source(iq, labels, snr_db, classes, origin, reading or {})
    if generator:
        require(not source, "--generator makes its own signals, and takes no data")
        refuse_unused(
            "cannot go with --generator", {"from": start, "paper_data": paper_data, "adversarial": adversarial}
        )
    elif not adversarial:
        refuse_unused("is only for --adversarial and --generator", {"psr": psr_db})
    require(not (source and paper_data), "give your own data or --paper-data, not both")
    require(model is None or start is None, "give --model for a new network or --from for a trained one, not both")
    settings = _recipe(generators.RECIPE if generator else Recipe(), recipe)
    given = next(each for each in (start, model, "compact") if each is not None)
    psr_db = DEFAULT_PSR_DB if psr_db is None else psr_db
    if given in NETWORKS and start is None and not generator:
        given = new_model(str(given), choose_plan(plan, *plans_in(source)), settings.seed)
    torch.manual_seed(settings.seed)  # a user's random weights must be the same on every rank and when resuming
    (network,) = open_models([given], source)
    hop_plan, device = agreed_plan([network], source, plan), device or str(network.device)
    team = Team(device)
    data = None if generator else _data(network, source, hop_plan, paper_data, settings.seed, origin)
    harden = hardening(psr_db) if adversarial else None
    shared: dict[str, Any] = {"device": device, "progress": progress}
    if out and team.leads:
        inputs = [plan, *reference_files(given), *(source if isinstance(source, list) else [source])]
        shared["checkpoint"], shared["identity"] = checkpoint_for(out, inputs, force)
    result: Model | Generator
    if data:
        result = train_classifier(network, data, settings, harden=harden, **shared)
    else:
        result = generators.train_generator(network, hop_plan, settings, psr_db=psr_db, **shared)
    result.info |= info or {}
    if out and team.leads:
        if isinstance(result, Generator):
            save_generator(result, out)
        else:
            save_model(result, out)
        shared["checkpoint"].unlink()
    return result

"""Training a classifier, from scratch or from given weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv import __version__
from gr_fhadv.compute import keep_freed_memory
from gr_fhadv.datasets.generated import Batch, take
from gr_fhadv.datasets.splits import TrainingData
from gr_fhadv.distributed import Team
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.behaviour import behaviour
from gr_fhadv.models.store import NETWORKS
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.training.loop import Recipe, Trainer
from gr_fhadv.waveform.plan import HopPlan

Hardening = Callable[[Model, Batch], Tensor]  # returns the batch's samples, perturbed


def new_model(network: str, plan: HopPlan, seed: int = 0) -> Model:
    """One of our networks for this plan, with random weights."""
    torch.manual_seed(seed)
    return NETWORKS[network](plan)


def train_classifier(
    model: Model,
    data: TrainingData,
    recipe: Recipe | None = None,
    *,
    harden: Hardening | None = None,
    checkpoint: Path | None = None,
    identity: Mapping[str, Any] | None = None,
    device: str = "cpu",
    progress: Progress = no_progress,
) -> Model:
    """Train `model` in place; under torchrun, all ranks share the work. `gr_fhadv.train` is the usual way in.

    harden: replaces each batch's samples, as `hardening()` does.
    checkpoint: saved after each epoch, and resumed if it is of the same work; `identity` adds to what must be the same.
    """
    keep_freed_memory()
    recipe, team = recipe or Recipe(), Team(device)
    require(any(weight.requires_grad for weight in model.parameters()), f"model {model.name} has nothing to train")
    model.to(team.device)
    if checkpoint:
        identity = {"model": behaviour(model), "data": data.digests(), "adversarial": harden, **(identity or {})}

    def logits_for(batch: Batch) -> Tensor:
        logits: Tensor = model(harden(model, batch) if harden else batch.iq)
        return logits

    def loss(indices: Sequence[int]) -> Tensor:
        batch = take(data.train, data.shuffled(indices, recipe.seed), team.device)
        return functional.cross_entropy(logits_for(batch), batch.labels)

    def validate(indices: Sequence[int]) -> tuple[float, float]:
        batch = take(data.validation, indices, team.device)
        with torch.no_grad():
            logits = logits_for(batch)
        right = logits.argmax(1) == batch.labels
        return float(functional.cross_entropy(logits, batch.labels)), float(right.float().mean())

    trainer = Trainer(model, recipe, team, checkpoint, identity or {})
    best = trainer.run(loss, validate, len(data.validation), progress)
    model.info = {
        "version": __version__,
        "data": data.description,
        "adversarial": harden is not None,
        "recipe": asdict(recipe),
        "seed": recipe.seed,
        "epochs_run": len(trainer.history),
        "validation_accuracy": best["accuracy"],
        "validation_windows": len(data.validation),
    }
    return model

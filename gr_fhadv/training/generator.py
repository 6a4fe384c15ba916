"""Training a perturbation generator against one classifier, through imagined listeners."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gr_fhadv import __version__
from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.listener import Listeners
from gr_fhadv.attacks.air.scene import describe_scene
from gr_fhadv.attacks.methods.generator import Generator
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB, OVER_AIR_PEAK
from gr_fhadv.compute import keep_freed_memory
from gr_fhadv.datasets.generated import hopping_signal
from gr_fhadv.distributed import Team
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.behaviour import behaviour
from gr_fhadv.models.plans import plan_for
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.training.loop import Recipe, Trainer
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

RECIPE = Recipe("one-cycle", rate=0.005, epochs=44, epoch_windows=512, batch=4)
_ROOM_SHARE = 0.5  # of the listeners; the others are on a cable
_STRETCH_WINDOWS = 4
_VALIDATION_STRETCHES = 48


def train_generator(
    model: Model,
    plan: HopPlan | None = None,
    recipe: Recipe = RECIPE,
    *,
    psr_db: float = DEFAULT_PSR_DB,
    start: Generator | None = None,
    checkpoint: Path | None = None,
    identity: Mapping[str, Any] | None = None,
    device: str = "cpu",
    progress: Progress = no_progress,
) -> Generator:
    """Train a generator against `model`, for signals of `plan` at a PSR of `psr_db`, on cables and in rooms.

    recipe: its "windows" are stretches of four windows here, and its accuracy is the share evaded.
    start: a generator to fine-tune, in place of random weights.
    checkpoint: a file from which a stopped run resumes. identity: more that it must agree on.
    """
    keep_freed_memory()
    plan, team = plan_for(model, plan), Team(device)
    require(model.sample_rate in (None, plan.sample_rate), f"give a hop plan at the rate of model {model.name}")
    model.to(team.device).eval()
    torch.manual_seed(recipe.seed)
    generator = Generator(plan, model.fingerprint()).to(team.device)
    if start:
        generator.load_state_dict(start.state_dict())
    grid = CellGrid(plan, team.device)
    limits, listeners = Limits(grid, psr_db, OVER_AIR_PEAK), Listeners(model, grid)
    count = _STRETCH_WINDOWS * grid.window_frames * grid.step

    def play(indices: Sequence[int], purpose: int) -> tuple[Tensor, Tensor]:
        """Loss and success on each window that a listener cuts from these stretches."""
        losses, wins = [], []
        for index in indices:
            rng, label = np.random.default_rng((recipe.seed, purpose, index)), index % len(plan.classes)
            blocks = torch.from_numpy(hopping_signal(plan, label, count, rng, varied=False)).view(-1, grid.step)
            scene = describe_scene(model, grid, blocks.to(team.device), 0, [Burst(0, count, label, 1.0)])
            delta = listeners.view.synthesise(generator.shape(scene, scene.picture[:0], limits), scene)
            gains = limits.gains(delta.detach(), scene.signal)[1][:, :1]
            if heard := listeners.hear(
                scene, listeners.view.signal(scene) + delta * gains, rng, room=rng.random() < _ROOM_SHARE
            ):
                losses.append(-listeners.evasion(heard))
                wins.append(heard.goal.margin(heard.logits) > 0)
        require(losses, f"model {model.name} finds no signal of this hop plan to classify")
        return torch.cat(losses).mean(), torch.cat(wins).float().mean()

    def validate(indices: Sequence[int]) -> tuple[float, float]:
        with torch.no_grad():
            loss, evaded = play(indices, 1)
        return float(loss), float(evaded)

    identity = {
        "model": behaviour(model),
        "plan": plan,
        "psr": psr_db,
        "start": start and start.state_dict(),
        **(identity or {}),
    }
    trainer = Trainer(generator, recipe, team, checkpoint, identity)
    best = trainer.run(lambda indices: play(indices, 0)[0], validate, _VALIDATION_STRETCHES, progress)
    generator.info = {
        "version": __version__,
        "model": model.name,
        "psr_db": psr_db,
        "recipe": asdict(recipe),
        "seed": recipe.seed,
        "validation_evasion": best["accuracy"],
    }
    return generator

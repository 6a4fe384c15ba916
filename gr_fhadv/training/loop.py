"""The one training loop: schedule, early stopping, checkpoints and several ranks."""

import copy
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn

from gr_fhadv.distributed import Team
from gr_fhadv.errors import require
from gr_fhadv.models.store import read_tensors, write_tensors
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.resume import identify, require_same

_HALVE_AFTER = 5  # evaluations without gain, as in the paper
_LONGEST_GRADIENT = 2.0  # a usual bound for clipping, against the rare batch that would undo much training


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's: Adam at 0.001, halved after five evaluations without gain.

    schedule "plateau" stops after `patience` evaluations without gain; "one-cycle" rises to `rate`, falls
    to zero and always runs all `epochs`. An epoch is `epoch_windows` windows, `batch` at a time, and one evaluation.
    """

    schedule: str = "plateau"
    rate: float = 1e-3
    epochs: int = 500
    epoch_windows: int = 4096
    batch: int = 32
    patience: int = 12
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.schedule in ("plateau", "one-cycle"), "the schedule is plateau or one-cycle")
        sizes = (self.rate, self.epochs, self.epoch_windows, self.batch, self.patience)
        require(all(size > 0 for size in sizes), "rate, epochs, windows, batch and patience must be positive")

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.epoch_windows / self.batch)

    def rate_at(self, step: int, halvings: int) -> float:
        if self.schedule == "plateau":
            return self.rate * 0.5**halvings
        part = (step + 0.5) / (self.epochs * self.steps_per_epoch)
        # It rises over the first tenth of the steps, and falls to zero over the rest.
        return self.rate * min(part / 0.1, (1 - part) / 0.9)


class Trainer:
    """Minimises `loss(indices)` over ever higher window numbers, and keeps the weights that validate best.

    `validate(indices)` gives the mean loss and accuracy on those of `validation_size` windows. `identity`
    names all else that decides the result, as `resume.identify` takes it; a checkpoint of other work is refused.
    """

    def __init__(
        self, module: nn.Module, recipe: Recipe, team: Team, checkpoint: Path | None, identity: Mapping[str, Any]
    ) -> None:
        require(recipe.batch >= 2 * team.size, "the batch must hold at least two windows for each rank")
        self.module, self.recipe, self.team, self.checkpoint = module, recipe, team, checkpoint
        # A plateau run may be resumed with more epochs; a cycle's shape depends on their number.
        fixed = asdict(recipe) | ({"epochs": 0} if recipe.schedule == "plateau" else {})
        self._identity = identify({**identity, "recipe": fixed})
        self._weights = [weight for weight in module.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.Adam(self._weights, recipe.rate)
        self._best = copy.deepcopy(module.state_dict())
        self.history: list[dict[str, float]] = []
        self._resume()

    def _resume(self) -> None:
        content = history = b""
        if self.team.leads and self.checkpoint and self.checkpoint.exists():
            record = read_tensors(self.checkpoint, "checkpoint")[1]
            require_same(record.get("identity"), self._identity, self.checkpoint)
            content, history = self.checkpoint.read_bytes(), json.dumps(record["history"]).encode()
        if not (content := self.team.share(content)):
            return
        tensors, self.history = load(content), json.loads(self.team.share(history))

        def part(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}

        self.module.load_state_dict(part("now/"))
        self._best = part("best/")
        moments = {index: part(f"adam{index}/") for index in range(len(self._weights))}
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})

    def _save(self) -> None:
        if self.checkpoint and self.team.leads:
            parts = {"now": self.module.state_dict(), "best": self._best}
            parts |= {f"adam{index}": state for index, state in self._optimiser.state_dict()["state"].items()}
            tensors = {f"{part}/{name}": t for part, named in parts.items() for name, t in named.items()}
            record = {"identity": self._identity, "history": self.history}
            write_tensors(self.checkpoint, "checkpoint", tensors, record)

    def _standing(self) -> tuple[int, int]:
        """Evaluations since the last gain, and how often the rate has been halved."""
        best, stale, halvings = math.inf, 0, 0
        for epoch in self.history:
            best, stale = (epoch["loss"], 0) if epoch["loss"] < best else (best, stale + 1)
            halvings += stale > 0 and stale % _HALVE_AFTER == 0
        return stale, halvings

    def _average(self, tensors: Sequence[Tensor]) -> None:
        if self.team.size > 1 and tensors:
            mean = self.team.add_up(torch.cat([tensor.flatten() for tensor in tensors])) / self.team.size
            for tensor, part in zip(tensors, mean.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def _step(self, step: int, rate: float, loss: Callable[[Sequence[int]], Tensor]) -> None:
        recipe, team = self.recipe, self.team
        # Seeding each step makes a resumed run equal an unbroken one.
        torch.manual_seed(int(np.random.SeedSequence((recipe.seed, step, team.rank)).generate_state(1)[0]))
        self._optimiser.param_groups[0]["lr"] = rate
        value = loss(range(step * recipe.batch + team.rank, (step + 1) * recipe.batch, team.size))
        require(value.isfinite(), "the loss is no longer finite; lower the learning rate")
        self._optimiser.zero_grad()
        value.backward(inputs=self._weights)
        for weight in self._weights:  # a rank whose windows did not touch a weight must still take part
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
        self._average([weight.grad for weight in self._weights if weight.grad is not None])
        nn.utils.clip_grad_norm_(self._weights, _LONGEST_GRADIENT)
        self._optimiser.step()

    def _evaluate(self, validate: Callable[[Sequence[int]], tuple[float, float]], size: int) -> list[float]:
        self._average([buffer for buffer in self.module.buffers() if buffer.is_floating_point()])
        totals = torch.zeros(2, dtype=torch.float64)
        for first in range(size)[:: self.recipe.batch][self.team.rank :: self.team.size]:
            indices = range(first, min(first + self.recipe.batch, size))
            torch.manual_seed(first)
            totals += torch.tensor(validate(indices)) * len(indices)
        return (self.team.add_up(totals) / size).tolist()

    def run(
        self,
        loss: Callable[[Sequence[int]], Tensor],
        validate: Callable[[Sequence[int]], tuple[float, float]],
        validation_size: int,
        progress: Progress = no_progress,
    ) -> dict[str, float]:
        """Train to the end, load the best weights, and return their epoch's record."""
        recipe, steps = self.recipe, self.recipe.steps_per_epoch
        for epoch in range(len(self.history), recipe.epochs):
            stale, halvings = self._standing()
            if recipe.schedule == "plateau" and stale >= recipe.patience:
                break
            remark = f"epoch {epoch + 1}"
            if self.history:
                remark += ", validation loss {loss:.4f}, accuracy {accuracy:.1%}".format(**self.history[-1])
            self.module.train()
            for step in range(epoch * steps, (epoch + 1) * steps):
                self._step(step, recipe.rate_at(step, halvings), loss)
                progress(step + 1, recipe.epochs * steps, remark)
            self.module.eval()
            value, accuracy = self._evaluate(validate, validation_size)
            self.history.append({"epoch": epoch + 1, "loss": value, "accuracy": accuracy})
            if self._standing()[0] == 0:
                self._best = copy.deepcopy(self.module.state_dict())
            self._save()
        self.module.load_state_dict(self._best)
        self.module.eval()
        return min(self.history, key=lambda epoch: epoch["loss"])

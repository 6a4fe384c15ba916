"""The paper's experiment: models x attacks x SNR x PSR, on the very samples that the classifier sees."""

import copy
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from typing import Any

import torch
from torch import nn

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.methods.users import UsersAttack
from gr_fhadv.attacks.problem import AttackResult
from gr_fhadv.compute import rows_per_batch
from gr_fhadv.datasets.generated import Batch, content_digest, take
from gr_fhadv.errors import require
from gr_fhadv.evaluation.rows import ALL, Row
from gr_fhadv.evaluation.runner import Cell, Runner
from gr_fhadv.evaluation.samples import Sample
from gr_fhadv.evaluation.tally import NO_GRADIENT, Tally, add_up, listen, summarise, tally_attack, tally_verdicts
from gr_fhadv.models.adapter import evaluating
from gr_fhadv.models.base import Model
from gr_fhadv.models.behaviour import behaviour
from gr_fhadv.models.checks import NoGradient
from gr_fhadv.resume import digest

Measured = list[tuple[str, float | None, Tally]]  # listener, SNR, tally
_BATCHES_IN_CELL = 5
_MOST_IN_CELL = 2048  # short windows on a CPU; more would gain no speed, and leave long waits between saves


def named_apart(models: Sequence[Model], listeners: Sequence[Model]) -> tuple[list[Model], list[Model]]:
    """Rows go by name, so different models of one name become "Net", "Net (2)" and so on. The originals keep theirs."""
    named, seen = {}, Counter[str]()
    for model in dict.fromkeys((*models, *listeners)):
        seen[model.name] += 1
        named[model] = model
        if seen[model.name] > 1:
            named[model] = copy.copy(model)
            named[model].name = f"{model.name} ({seen[model.name]})"
    return [named[model] for model in dict.fromkeys(models)], [named[model] for model in dict.fromkeys(listeners)]


@dataclass
class DigitalSweep:
    """Every attack, made on every model, for every sample of windows.

    attacks: (name, attack) pairs; None stands for no attack. listeners: other models to try each result on.
    target: a class to aim at. Models are run in evaluation mode, and left as they were.
    """

    models: Sequence[Model]
    attacks: Sequence[tuple[str, Attack | None]]
    samples: Sequence[Sample]
    listeners: Sequence[Model] = field(default_factory=list)
    target: int | None = None

    @property
    def kind(self) -> str:
        return "digital"

    def __post_init__(self) -> None:
        self.models, self.listeners = named_apart(self.models, self.listeners)
        self._everyone = list(dict.fromkeys((*self.models, *self.listeners)))
        require(
            len({(model.window, model.sample_rate, len(model.labels)) for model in self._everyone}) == 1,
            f"models {', '.join(model.name for model in self._everyone)} differ in window, rate or classes; "
            "evaluate them one at a time",
        )

    @cached_property
    def first_windows(self) -> Batch:
        """A few windows from all over the last sample, for trying models and attacks."""
        (_, windows, indices), model = self.samples[-1], self.models[0]
        count = min(rows_per_batch(model.window, torch.device("cpu")) // 2, 64) or 1
        return take(windows, indices[:: max(len(indices) // count, 1)][:count], model.device)

    def _attack_digest(self, attack: Attack | None) -> str:
        """A user's function may take its behaviour from anywhere, so it is also tried on two windows."""
        response = None
        if isinstance(attack, UsersAttack):
            with torch.random.fork_rng([]):
                torch.manual_seed(0)
                result = self._attack(self.models[0], attack, Batch(*(part[:2] for part in self.first_windows)))[0]
            response = result and result.iq
        return digest(type(attack), attack and vars(attack), response)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the rows, as `resume.identify` takes it."""
        with evaluating(nn.ModuleList(self._everyone)):
            return {
                "model": [(model.name, behaviour(model)) for model in self._everyone],
                "listener": [len(self.models), [model.name for model in self.listeners]],
                "attack": [self.kind, self.target, [(name, self._attack_digest(each)) for name, each in self.attacks]],
                "data": [(snr_db, content_digest(windows, indices)) for snr_db, windows, indices in self.samples],
                "outputs on the data": [behaviour(model, self.first_windows.iq) for model in self._everyone],
            }

    def _attack(self, model: Model, attack: Attack | None, batch: Batch) -> tuple[AttackResult | None, Tally]:
        if attack is None:
            return None, {}
        clock = time.thread_time if model.device.type == "cpu" else time.perf_counter
        began = clock()
        try:
            result = attack(model, batch.iq, batch.labels, targets=self.target, signal_power=batch.power)
        except NoGradient:
            return None, {NO_GRADIENT: 1}
        result.success.cpu()  # waits for a GPU to finish
        return result, tally_attack(batch, result, clock() - began)

    def _measure(self, model: Model, listeners: Sequence[Model], attack: Attack | None, part: Sample) -> Measured:
        batch = take(part.windows, part.indices, model.device)
        result, cost = self._attack(model, attack, batch)
        measured: Measured = []
        for listener in listeners:
            before = listen(listener, batch.iq)
            after = listen(listener, result.iq) if result else before
            measured.append(
                (listener.name, part.snr_db, cost | tally_verdicts(batch.labels, before, after, self.target))
            )
        return measured

    def _summarise(self, tally: Tally) -> Row:
        return summarise(tally)

    def run(self, runner: Runner) -> list[Row]:
        """A row for each model, attack, listener and SNR, and before them one over all SNRs."""
        whole = digest(self.identity) if runner.journal else None
        cells: list[Cell] = []
        places = []
        for model, (number, (_, attack)), sample in product(self.models, enumerate(self.attacks), self.samples):
            size = _BATCHES_IN_CELL * rows_per_batch(model.window, model.device)
            size = min(size, _MOST_IN_CELL) if model.device.type == "cpu" else size
            for first in range(0, len(sample.indices), size):
                part = sample._replace(indices=sample.indices[first : first + size])
                work = partial(self._measure, model, list(dict.fromkeys((model, *self.listeners))), attack, part)
                cells.append(Cell((whole, size, len(cells)), work))
                places.append((model.name, number))
        with evaluating(nn.ModuleList(self._everyone)):
            results = runner.run(cells, f"measuring attacks, {self.kind}")
        pooled = defaultdict(list)
        for (made_on, number), result in zip(places, results, strict=True):
            for listener, snr_db, tally in result:
                for snr in (snr_db, ALL):
                    pooled[made_on, number, listener, snr].append(tally)
        rows = []
        for (made_on, number, listener, snr), tallies in pooled.items():
            name, attack = self.attacks[number]
            row = {"kind": self.kind, "model": made_on, "listener": listener, "attack": name}
            row |= {"psr_cap_db": attack and attack.psr_db, "step_cap": attack and attack.step_cap, "snr_db": snr}
            rows.append(row | self._summarise(add_up(tallies)))
        return sorted(rows, key=lambda row: row["snr_db"] != ALL)

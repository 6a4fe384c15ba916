"""Evasion after a channel, beside controls of equal power and the cost to the friendly link."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np

from gr_fhadv.attacks.methods.prepared import ships_for
from gr_fhadv.attacks.registry import CONTROLS, DEFAULT_PSR_DB
from gr_fhadv.attacks.settings import StreamSettings
from gr_fhadv.errors import require
from gr_fhadv.evaluation import link
from gr_fhadv.evaluation.metrics import decibels, share, share_by_burst
from gr_fhadv.evaluation.preparing import PATTERNS, STEPS, prepare_set
from gr_fhadv.evaluation.rows import ALL, NO_ATTACK, Row
from gr_fhadv.evaluation.runner import Cell, Runner
from gr_fhadv.evaluation.scoring import BurstScore, Score
from gr_fhadv.evaluation.trial import PAYLOAD_BYTES, Air, Trials, own_channel, through_radio
from gr_fhadv.models.base import Model
from gr_fhadv.models.behaviour import behaviour
from gr_fhadv.models.plans import check_fits_plan
from gr_fhadv.resume import digest
from gr_fhadv.waveform.burst import DEFAULT_KEY
from gr_fhadv.waveform.plan import HopPlan

__all__ = ["Air", "OverAirSweep", "own_channel", "psr_reaching", "through_radio"]
_CURVE = ("model", "listener", "attack", "snr_db", "class")  # rows that share these differ only in their PSR


def psr_reaching(points: Sequence[tuple[float, float]], level: float = 0.9) -> float | None:
    """From (PSR, share wrong) pairs: the lowest PSR at which the share reaches `level`, or None if it never does.

    It is interpolated between two points, and is the first point's PSR if that reaches the level already.
    """
    points = sorted(points)
    for (low, below), (high, above) in pairwise([*points[:1], *points]):
        if above >= level:
            return high if below >= level else low + (high - low) * (level - below) / (above - below)
    return None


@dataclass
class OverAirSweep:
    """`bursts` of each class are attacked, and each is heard `trials` times at each SNR through a fresh channel.

    The controls and no attack are always included. `listeners` hear what was made on each of `models`.
    psrs, snrs: in dB. methods: their `psr_db` and `seed` are replaced. seed: decides payloads, keys and channels.
    air: what applies the channel, ours unless another is given. radio_rate: also pass through ci16 at this rate.
    room: the channel is a new room for each trial, not a cable with noise, timing and a small carrier error.
    patterns: the bursts share `key` and so many hop patterns; 4 with the method `prepared`. Else each has its own key.
    prepare_steps: for `prepared` on a model, key or number of patterns that no set is given or shipped for. A set is
        then made for each PSR; any other is scaled to it.
    """

    models: Sequence[Model]
    methods: Sequence[StreamSettings]
    psrs: Sequence[float] = (DEFAULT_PSR_DB,)
    snrs: Sequence[float] = (10.0,)
    listeners: Sequence[Model] = field(default_factory=list)
    plan: HopPlan = field(default_factory=HopPlan)
    bursts: int = 2
    trials: int = 3
    seed: int = 1000
    air: Air = own_channel
    radio_rate: float | None = None
    room: bool = False
    patterns: int | None = None
    key: str = DEFAULT_KEY
    prepare_steps: int = STEPS

    def __post_init__(self) -> None:
        require(
            not self.room or (self.air is own_channel and not self.radio_rate),
            "--room has its own channel and receiver, so it takes neither --stock-channel nor --radio-rate",
        )
        if not self.patterns and any(method.name == "prepared" for method in self.methods):
            self.patterns = PATTERNS
        require(self.patterns or self.key == DEFAULT_KEY, "without --patterns each burst has its own key")

    def _with_set(self, model: Model, settings: StreamSettings, runner: Runner) -> StreamSettings:
        options = dict(settings.options)
        if settings.name == "prepared" and "prepared" not in options:
            assert self.patterns
            if not (ships_for(model) and self.patterns <= PATTERNS and self.key == DEFAULT_KEY):
                wanted = (self.patterns, settings.psr_db, self.key, self.prepare_steps)
                options["prepared"] = prepare_set(model, self.plan, runner, *wanted)
        return replace(settings, options=tuple(options.items())).preloaded(model, self.plan)

    def run(self, runner: Runner) -> list[Row]:
        """A row for each model, method, PSR, listener, SNR and class, and one over all classes."""
        for model in (*self.models, *self.listeners):
            check_fits_plan(model, self.plan)
        methods = [*(StreamSettings(name) for name in CONTROLS), *(m for m in self.methods if m.method not in CONTROLS)]
        conditions = [None, *(replace(m, psr_db=psr, over_air=True) for m in methods for psr in self.psrs)]
        shared = (self.trials, self.seed, self.air, self.radio_rate, self.room, self.patterns, self.key)
        trials, cells, places = Trials(self.plan, tuple(self.snrs), *shared), [], []
        for model, condition in product(self.models, conditions):
            listeners = list({each.name: each for each in (model, *self.listeners)}.values())
            settings = condition and self._with_set(model, condition, runner)
            made_on = model.name if settings and settings.method not in CONTROLS else None  # controls know no model
            heard_by = sorted((each.name, behaviour(each)) for each in listeners)
            identity = digest(trials, heard_by, made_on, settings, settings and settings.files)
            for number, label in product(range(self.bursts), range(len(self.plan.classes))):
                work = partial(trials.measure, model, listeners, settings, label, number)
                cells.append(Cell((identity, label, number), work))
                places.append((model.name, condition, label))
        pooled = defaultdict(list)
        for (name, condition, label), result in zip(places, runner.run(cells, "over the air"), strict=True):
            for group in (ALL, label):
                pooled[name, condition, group].append(result)
        rows = [row for place, results in pooled.items() for row in self._rows(*place, results)]
        curves = defaultdict(list)
        for row in rows:
            if row["psr_cap_db"] is not None and row["wrong"] is not None:
                curves[tuple(row[name] for name in _CURVE)].append((row["psr_cap_db"], row["wrong"]))
        for row in rows:
            row["psr_for_90_db"] = psr_reaching(curves[tuple(row[name] for name in _CURVE)])
        return sorted(rows, key=lambda row: row["class"] != ALL)

    def _rows(self, made_on: str, settings: StreamSettings | None, group: Any, results: list[Row]) -> list[Row]:
        needed, needed_clean = (
            link.ebn0_needed_db([value for result in results for value in result[name]])
            for name in ("distances", "clean_distances")
        )
        costs = {
            "psr_db": decibels(float(np.mean([result["psr"] for result in results]))),
            "out_of_band": float(np.mean([result["out_of_band"] for result in results])) if settings else None,
            "papr_db": decibels(max(result["peak_to_average"] for result in results)),
            "ebn0_loss_db": None if needed is None or needed_clean is None else needed - needed_clean,
        }
        rows = []
        for (index, snr_db), listener in product(enumerate(self.snrs), results[0]["trials"][0][0]["counts"]):
            # Hearings of the same hops are alike, so they count as one draw for the intervals.
            draws: dict[tuple[int, int], list[BurstScore]] = defaultdict(list)
            for result in results:
                own = [BurstScore(result["class"], trial["counts"][listener]) for trial in result["trials"][index]]
                draws[result["class"], result["hops"]] += own
            wrong, windows, outvoted = (
                [sum(getattr(score, name) for score in draw) for draw in draws.values()]
                for name in ("wrong", "windows", "outvoted")
            )
            totals = Score(len(self.plan.classes), [score for draw in draws.values() for score in draw]).totals
            heard = [trial["bit_errors"] for result in results for trial in result["trials"][index]]
            errors = [count for count in heard if count is not None]
            rows.append(
                {
                    "kind": f"over the air (simulated {'room' if self.room else 'channel'})",
                    "model": made_on,
                    "listener": listener,
                    "attack": settings.name if settings else NO_ATTACK,
                    "psr_cap_db": settings.psr_db if settings else None,
                    "snr_db": snr_db,
                    "class": group,
                    "bursts": len(results),
                    "bursts_to_generator": sum(result["fell_back"] for result in results),
                    **{name: totals[name] for name in ("windows", "no_signal", "foreign")},
                    **share_by_burst("wrong", wrong, windows),
                    **share_by_burst("wrong_by_vote", outvoted, [len(draw) for draw in draws.values()]),
                    **costs,
                    **share("ber", sum(errors), 8 * PAYLOAD_BYTES * len(errors)),
                    "bursts_lost": len(heard) - len(errors),
                }
            )
        return rows

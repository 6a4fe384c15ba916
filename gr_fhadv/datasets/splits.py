"""Where training windows come from: the generator, the paper's dataset, labelled captures, or arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.datasets.arrays import ArrayWindows
from gr_fhadv.datasets.generated import Windows, WindowSet, content_digest
from gr_fhadv.datasets.labelled import CaptureWindows, Consumer, Run, labelled_runs
from gr_fhadv.errors import require
from gr_fhadv.recording.reader import Recording
from gr_fhadv.waveform.plan import HopPlan

_ENDLESS = 1 << 40
_ONE_IN = 5  # is held out for validation, as in the paper
_MOST_HELD_OUT = 10_000  # gives the accuracy to 1%; more would only slow every epoch


@lru_cache(maxsize=2)
def _order(size: int, seed: int, turn: int) -> NDArray[np.int64]:
    return np.random.default_rng((seed, turn)).permutation(size)


@dataclass(frozen=True)
class TrainingData:
    """Windows to train on, others to validate on, and a few words on where they come from."""

    train: Windows
    validation: Windows
    description: str

    def digests(self) -> list[str]:
        """Identifies both parts for resuming. Stored windows are read once for it."""
        return [content_digest(part, range(len(part))) for part in (self.train, self.validation)]

    def shuffled(self, draws: Sequence[int], seed: int) -> Sequence[int]:
        """The training windows for these draw numbers: each pass over a finite set has a new order."""
        size = len(self.train)
        if size >= _ENDLESS:
            return draws
        return [int(_order(size, seed, draw // size)[draw % size]) for draw in draws]


def generated_data(plan: HopPlan, seed: int = 0, validation: int = 512, length: int = 0) -> TrainingData:
    """Varied transmitters through rough channels. No training window is ever used twice.

    validation: how many windows to hold out. length: samples a window; 0 takes the plan's.
    """
    per_class = math.ceil(validation / len(plan.classes))
    return TrainingData(
        WindowSet(plan, (math.nan,), _ENDLESS, seed, varied=True, first=per_class, length=length),
        WindowSet(plan, (math.nan,), per_class, seed, varied=True, length=length),
        "generated, varied signals at -22 to 60 dB SNR",
    )


def paper_data(plan: HopPlan, seed: int = 0, length: int = 0) -> TrainingData:
    """The windows that `fhadv dataset` writes, drawn from their seeds."""
    train, validation = WindowSet.paper("train", plan, seed), WindowSet.paper("validation", plan, seed)
    return TrainingData(replace(train, length=length), replace(validation, length=length), "the paper's dataset")


def _split_class(runs: list[Run], window: int, rng: np.random.Generator) -> tuple[list[Run], list[Run]]:
    """One class's bursts as training and validation, four to one."""
    if len(runs) > 1:
        held = set(rng.permutation(len(runs))[: math.ceil(len(runs) / _ONE_IN)].tolist())
        return [r for i, r in enumerate(runs) if i not in held], [runs[i] for i in sorted(held)]
    run = runs[0]
    require(run.count >= 3, f"class {run.label} has too few windows to hold some out; label more of it")
    held_count = math.ceil(run.count / _ONE_IN)
    kept = run.count - held_count - 1  # one window stays unused between the two parts
    return [replace(run, count=kept)], [replace(run, start=run.start + (kept + 1) * window, count=held_count)]


def _split(runs: list[Run], window: int, seed: int) -> tuple[list[Run], list[Run], str]:
    """Hold out whole recordings if every class allows it, and else whole bursts."""
    marks = [run.source.recording.fields.get("fhadv:split") for run in runs]
    if {"train", "validation"} <= set(marks) and None not in marks:
        train, held = ([r for r, m in zip(runs, marks, strict=True) if m == part] for part in ("train", "validation"))
        return train, held, "as the dataset says"
    rng, labels = np.random.default_rng(seed), sorted({run.label for run in runs})
    chosen: set[Recording] = set()
    for label in labels:
        holders = list(dict.fromkeys(run.source.recording for run in runs if run.label == label))
        wanted = math.ceil(len(holders) / _ONE_IN) - len(chosen.intersection(holders))
        others = [holders[i] for i in rng.permutation(len(holders)) if holders[i] not in chosen]
        chosen.update(others[: max(wanted, 0)])
    train = [run for run in runs if run.source.recording not in chosen]
    if {run.label for run in train} == set(labels):
        return train, [run for run in runs if run.source.recording in chosen], "by recording"
    by_class = [[run for run in runs if run.label == label] for label in labels]
    parts = [_split_class(own, window, rng) for own in by_class]
    how = "by burst" if all(len(own) > 1 for own in by_class) else "by burst, and in time where a class has only one"
    return [run for part, _ in parts for run in part], [run for _, part in parts for run in part], how


def capture_data(
    recordings: Sequence[Recording], model: Consumer, seed: int = 0, origin: float | None = None
) -> TrainingData:
    """The labelled windows of captures, as `model` takes them. No sample serves both to train and validate."""
    runs = labelled_runs(recordings, model, origin)
    require(len({run.label for run in runs}) > 1, "the captures hold only one class; training needs at least two")
    train, validation, how = _split(runs, model.window, seed)
    parts = CaptureWindows(train, model.window), CaptureWindows(validation, model.window)
    return TrainingData(*parts, f"{len(parts[0])} + {len(parts[1])} windows of captures, split {how}")


def array_data(windows: ArrayWindows, seed: int = 0) -> TrainingData:
    """Windows from arrays, with a random fifth of each class held out for validation, and at most about 10,000."""
    labels, counts = np.unique(windows.labels, return_counts=True)
    require(len(labels) > 1, "the data holds only one class; training needs at least two")
    require(counts.min() > 1, f"class {labels[counts.argmin()]} has only one window, so none can be held out")
    rng, one_in = np.random.default_rng(seed), max(_ONE_IN, len(windows) / _MOST_HELD_OUT)
    held = np.zeros(len(windows), bool)
    for label, count in zip(labels, counts, strict=True):
        held[rng.choice(np.flatnonzero(windows.labels == label), math.ceil(count / one_in), replace=False)] = True
    train, validation = windows.subset(np.flatnonzero(~held)), windows.subset(np.flatnonzero(held))
    return TrainingData(train, validation, f"{len(train)} + {len(validation)} windows of arrays, split at random")

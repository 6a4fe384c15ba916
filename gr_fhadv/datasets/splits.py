"""Where training windows come from: the generator, the paper's dataset, or labelled captures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.datasets.generated import Windows, WindowSet
from gr_fhadv.datasets.labelled import CaptureWindows, Run, labelled_runs
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.plans import check_fits_plan
from gr_fhadv.recording.reader import Recording
from gr_fhadv.waveform.plan import HopPlan

_ENDLESS = 1 << 40


@lru_cache(maxsize=2)
def _order(size: int, seed: int, turn: int) -> NDArray[np.int64]:
    return np.random.default_rng((seed, turn)).permutation(size)


@dataclass(frozen=True)
class TrainingData:
    train: Windows
    validation: Windows
    description: str

    def shuffled(self, draws: Sequence[int], seed: int) -> Sequence[int]:
        """The training windows for these draw numbers: each pass over a finite set has a new order."""
        size = len(self.train)
        if size >= _ENDLESS:
            return draws
        return [int(_order(size, seed, draw // size)[draw % size]) for draw in draws]


def generated_data(plan: HopPlan, seed: int = 0, validation: int = 512, length: int = 0) -> TrainingData:
    """Varied transmitters through rough channels. No training window is ever used twice."""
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
        held = set(rng.permutation(len(runs))[: math.ceil(len(runs) / 5)].tolist())
        return [r for i, r in enumerate(runs) if i not in held], [runs[i] for i in sorted(held)]
    run = runs[0]
    require(run.count >= 3, f"class {run.label} has too few windows to hold some out; label more of it")
    held_count = math.ceil(run.count / 5)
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
        wanted = math.ceil(len(holders) / 5) - len(chosen.intersection(holders))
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
    recordings: Sequence[Recording], model: Model, seed: int = 0, origin: float | None = None
) -> TrainingData:
    """The labelled windows of captures, as `model` takes them. No sample serves both to train and validate."""
    runs = labelled_runs(recordings, model.plan, model.sample_rate, model.window, origin)
    labels = {run.label for run in runs}
    require(len(labels) > 1, "the captures hold only one class; training needs at least two")
    require(
        max(labels) < len(model.labels),
        f"the captures have class {max(labels)}, but the model has only {len(model.labels)}; give a larger --plan",
    )
    train, validation, how = _split(runs, model.window, seed)
    parts = CaptureWindows(train, model.window), CaptureWindows(validation, model.window)
    return TrainingData(*parts, f"{len(parts[0])} + {len(parts[1])} windows of captures, split {how}")


def choose_data(
    model: Model, plan: HopPlan | None, recordings: Sequence[Recording], paper: bool, seed: int, origin: float | None
) -> TrainingData:
    if recordings:
        return capture_data(recordings, model, seed, origin)
    plan = plan or model.plan or HopPlan()
    check_fits_plan(model, plan)
    return (paper_data if paper else generated_data)(plan, seed, length=model.window)

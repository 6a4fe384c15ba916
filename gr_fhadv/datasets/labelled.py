"""Windows cut from the labelled bursts of captures."""

import math
import threading
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

import numpy as np
import torch

from gr_fhadv.datasets.generated import Window, signal_power
from gr_fhadv.errors import require
from gr_fhadv.recording.metadata import START
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import Tuned, tune
from gr_fhadv.waveform.plan import HopPlan

_reading = threading.Lock()  # a recording has one file position, and sweeps read from several threads


class Consumer(Protocol):
    """What datasets need to know of the model that will take their windows."""

    name: str
    window: int
    labels: tuple[str, ...]
    sample_rate: float | None
    plan: HopPlan | None


@dataclass(frozen=True)
class Run:
    """`count` windows end to end from `start`, all within one burst."""

    source: Tuned
    start: int
    count: int
    label: int
    snr_db: float
    power: float


def labelled_runs(recordings: Iterable[Recording], model: Consumer, origin: float | None) -> list[Run]:
    """Every labelled burst that fills a window, at the model's rate."""
    runs, seen, window = [], set(), model.window
    for recording in recordings:
        identity = (recording.stored.files[0].resolve(), recording.name)
        if identity in seen:  # named twice, it could land on both sides of a split
            continue
        seen.add(identity)
        require(recording.bursts, f"{recording.name} has no true classes; add them with `fhadv label`")
        snrs: dict[int, float] = {
            entry[START]: entry["fhadv:snr_db"] for entry in recording.annotations if "fhadv:snr_db" in entry
        }
        for source in tune(recording, model.plan, model.sample_rate, origin):
            for burst in source.bursts:
                require(
                    burst.label < len(model.labels),
                    f"{recording.name} has class {burst.label}, but model {model.name} has only {len(model.labels)}",
                )
                snr_db = snrs.get(source.in_file(burst.start, 0)[0], float(recording.fields.get("fhadv:snr_db", "nan")))
                if count := burst.count // window:
                    runs.append(Run(source, burst.start, count, burst.label, snr_db, burst.power or math.nan))
    require(runs, f"no labelled burst is as long as the model's window of {window} samples")
    return runs


def _snr_in_window(run: Run) -> float:
    """The annotated SNR counts the noise in the rate that the signal was made at; resampling removes some of it."""
    recording = run.source.recording
    made_at = recording.plan.sample_rate if recording.plan else recording.sample_rate
    return run.snr_db + 10 * math.log10(made_at / min(made_at, recording.sample_rate, run.source.rate))


class CaptureWindows:
    """The windows of `runs`, each of `window` samples. `labels` and `snr_db` have a value for each window."""

    def __init__(self, runs: Sequence[Run], window: int) -> None:
        self._runs, self._window = runs, window
        counts = [run.count for run in runs]
        self._firsts = [0, *accumulate(counts)]
        self.labels = np.repeat([run.label for run in runs], counts)
        self.snr_db = np.repeat([run.snr_db for run in runs], counts)

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> Window:
        number = bisect_right(self._firsts, index) - 1
        run = self._runs[number]
        start, recording = run.start + (index - self._firsts[number]) * self._window, run.source.recording
        with _reading:
            iq = torch.from_numpy(run.source.read(start, self._window))
            if recording.stored.meta_path:  # thousands of plain files cannot all stay open
                recording.close()
        require(
            iq.sum().isfinite(),
            f"{recording.name} holds NaN or infinity near sample {run.source.in_file(start, 0)[0]}; label around it",
        )
        # An SNR stays true after a gain, which a stored power does not.
        power = run.power if math.isnan(run.snr_db) else signal_power(iq, torch.tensor(_snr_in_window(run)))
        return Window(iq, run.label, float(run.snr_db), float(power))

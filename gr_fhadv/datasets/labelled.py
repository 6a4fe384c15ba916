"""Windows cut from the labelled bursts of captures."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch

from gr_fhadv.datasets.generated import Window
from gr_fhadv.errors import require
from gr_fhadv.recording.metadata import START
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import Tuned, tune
from gr_fhadv.waveform.plan import HopPlan


@dataclass(frozen=True)
class Run:
    """`count` windows end to end from `start`, all within one burst."""

    source: Tuned
    start: int
    count: int
    label: int
    snr_db: float
    power: float


def labelled_runs(
    recordings: Iterable[Recording], plan: HopPlan | None, rate: float | None, window: int, origin: float | None
) -> list[Run]:
    runs, seen = [], set()
    for recording in recordings:
        identity = (recording.stored.files[0].resolve(), recording.name)
        if identity in seen:  # named twice, it could land on both sides of a split
            continue
        seen.add(identity)
        require(recording.bursts, f"{recording.name} has no true classes; add them with `fhadv label`")
        snrs: dict[int, float] = {
            entry[START]: entry["fhadv:snr_db"] for entry in recording.annotations if "fhadv:snr_db" in entry
        }
        for source in tune(recording, plan, rate, origin):
            for burst in source.bursts:
                snr_db = snrs.get(source.in_file(burst.start, 0)[0], float(recording.fields.get("fhadv:snr_db", "nan")))
                if count := burst.count // window:
                    runs.append(Run(source, burst.start, count, burst.label, snr_db, burst.power or math.nan))
    require(runs, f"no labelled burst is as long as the model's window of {window} samples")
    return runs


class CaptureWindows:
    def __init__(self, runs: Sequence[Run], window: int) -> None:
        self._runs, self._window = runs, window
        self._firsts = [0, *accumulate(run.count for run in runs)]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> Window:
        number = bisect_right(self._firsts, index) - 1
        run = self._runs[number]
        start = run.start + (index - self._firsts[number]) * self._window
        iq, recording = torch.from_numpy(run.source.read(start, self._window)), run.source.recording
        if recording.stored.meta_path:  # thousands of plain files cannot all stay open
            recording.close()
        require(
            iq.sum().isfinite(),
            f"{recording.name} holds NaN or infinity near sample {run.source.in_file(start, 0)[0]}; label around it",
        )
        return Window(iq, run.label, float(run.snr_db), float(run.power))

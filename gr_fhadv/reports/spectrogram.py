"""A recording's spectrogram with what was found in it: verdicts or hops. It needs no torch."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Generic, TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from gr_fhadv.errors import require
from gr_fhadv.evaluation.hops.finder import Hop
from gr_fhadv.evaluation.hops.resolution import usable
from gr_fhadv.evaluation.scoring import outcome
from gr_fhadv.files import write_atomically
from gr_fhadv.models.verdict import NO_SIGNAL, Verdict
from gr_fhadv.recording.reader import Recording
from gr_fhadv.reports.bands import LEVEL_RANGE, OUTCOME_COLOURS, band_levels, colour_of
from gr_fhadv.reports.style import literal, rendered
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, BurstIndex

Finding = TypeVar("Finding", Verdict, Hop)
_FORMATS = ("png", "pdf", "svg")
_MOST_SAMPLES = 1 << 23  # in one picture
_COLUMNS = 1200
_WINDOWS, _HOPS = 44, 60  # as many as a picture can show
_BOX = "#4df0ff"  # stands out from every colour of the spectrogram


def draw_spectrogram(axes: Axes, recording: Recording, start: int, stop: int, band: tuple[float, float]) -> None:
    """Samples `start` to `stop`, over milliseconds and MHz. band: Hz from the capture's centre."""
    rate, samples = recording.sample_rate, usable(recording.read(start, stop - start))
    lower, upper = max(band[0], -rate / 2), min(band[1], rate / 2)
    levels = band_levels(samples / max(abs(samples.view("f4")).max(), 1e-30), rate, lower, upper, _COLUMNS)
    extent = (start / rate * 1e3, stop / rate * 1e3, lower / 1e6, upper / 1e6)
    # A weak signal gets the whole range of colours too.
    top = min(max(float(levels.max()), LEVEL_RANGE[0] + 12), LEVEL_RANGE[1])
    axes.imshow(levels, origin="lower", aspect="auto", extent=extent, vmin=LEVEL_RANGE[0], vmax=top, cmap="magma")
    axes.set(ylabel="MHz from the centre", xlim=extent[:2], ylim=extent[2:])


def draw_verdicts(strip: Axes, verdicts: Sequence[Verdict], bursts: Sequence[Burst], rate: float) -> None:
    """A row of verdicts coloured by outcome, under a row of any true classes. Set the strip's xlim (ms) first."""
    truth, (left, right) = BurstIndex(bursts), strip.get_xlim()

    def bar(row: int, start: int, stop: int, colour: str, text: str) -> None:
        first, last = max(start / rate * 1e3, left), min(stop / rate * 1e3, right)
        share = (last - first) / (right - left)
        if share > 0:
            strip.barh(row, last - first, 0.9, first, color=colour, edgecolor="white", linewidth=share > 0.004)
        if share > 0.007 * len(text):
            strip.text((first + last) / 2, row, text, color="white", ha="center", va="center", fontsize=9)

    for (label, reason, result), run in groupby(verdicts, lambda v: (v.label, v.reason, outcome(v, truth))):
        same = list(run)
        bar(0, same[0].sample_start, same[-1].sample_stop, colour_of(reason or result), reason or str(label))
    for burst in bursts:
        bar(1, burst.start, burst.stop, "#6b7c8c", str(burst.label))
    names = ["verdict", "truth"][: 1 + bool(bursts)]
    strip.set(yticks=range(len(names)), yticklabels=names, xlim=(left, right), frame_on=False)


def outcome_legend(figure: Figure) -> None:
    patches = [Patch(color=colour, label=name) for name, colour in OUTCOME_COLOURS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), frameon=False)


class _Plot(Generic[Finding]):
    """Keeps the findings of one excerpt, from `since` seconds on, as they go by."""

    def __init__(self, path: Path, recording: Recording, since: float | None) -> None:
        self._path, self._recording, self._format = path, recording, path.suffix[1:].lower()
        require(self._format in _FORMATS, f"a plot's name must end in .png, .pdf or .svg, which {path.name} does not")
        self._start = round((since or 0) * recording.sample_rate)
        seconds = recording.count / recording.sample_rate
        require(0 <= self._start < recording.count, f"a plot must begin within the recording's {seconds:g} seconds")
        self._kept: list[Finding] = []

    def _write(self, figure: Figure, axes: Axes, start: int, stop: int) -> None:
        whole = f" (an excerpt of its {self._recording.count / self._recording.sample_rate:.3g} s)"
        axes.set_title(literal(self._recording.name) + whole * (stop - start < 0.9 * self._recording.count))
        write_atomically(self._path, rendered(figure, [self._format])[self._format])


class VerdictPlot(_Plot[Verdict]):
    """A picture of a few dozen windows, from `since` seconds on or else from the first that holds a signal."""

    def __init__(self, path: Path, recording: Recording, since: float | None = None) -> None:
        super().__init__(path, recording, since)
        self._searching = since is None

    def add(self, verdict: Verdict) -> None:
        length = min(_WINDOWS * max(verdict.sample_count, 1 << 13), _MOST_SAMPLES)
        if self._searching and verdict.reason != NO_SIGNAL:
            self._searching = False
            if self._kept and verdict.sample_start - self._kept[0].sample_start > length / 2:
                self._kept = []
        if verdict.sample_stop > self._start and (
            not self._kept or verdict.sample_stop - self._kept[0].sample_start <= length
        ):
            self._kept.append(verdict)

    def save(self, labels: Sequence[str], bursts: Sequence[Burst], plan: HopPlan | None, origin: float | None) -> None:
        """labels: the classes' names. bursts: the truth. plan: its bands are shown. origin: if not as stored."""
        require(self._kept, "no whole window lies after the plot's start")
        recording, start, stop = self._recording, self._kept[0].sample_start, self._kept[-1].sample_stop
        figure = Figure((12, 5), layout="constrained")
        axes, strip = figure.subplots(2, sharex=True, height_ratios=[9, 1 + bool(bursts)])
        origin = (recording.stretch_at(start).origin or 0) if origin is None else origin
        lower, upper = plan.span if plan else (-math.inf, math.inf)
        margin = (upper - lower) / 30
        draw_spectrogram(axes, recording, start, stop, (lower + origin - margin, upper + origin + margin))
        draw_verdicts(strip, self._kept, bursts, recording.sample_rate)
        given = sorted({verdict.label for verdict in self._kept if verdict.label is not None})[:6]
        strip.set_xlabel("ms\n" + "      ".join(f"{label}: {literal(labels[label][:32])}" for label in given))
        outcome_legend(figure)
        self._write(figure, axes, start, stop)


class HopPlot(_Plot[Hop]):
    """A picture of the first few dozen hops from `since` seconds on, each in a box."""

    def add(self, hop: Hop) -> None:
        if hop.sample_start >= self._start and len(self._kept) < _HOPS:
            self._kept.append(hop)

    def save(self) -> None:
        recording, hops, rate = self._recording, self._kept, self._recording.sample_rate
        start, stop, band = self._start, recording.count, (-rate / 2, rate / 2)
        if hops:
            start = max(hops[0].sample_start - hops[0].sample_count // 2, self._start)
            stop = min(max(hop.sample_start + hop.sample_count for hop in hops), stop)
            lower, upper = (pick(hop.frequency_hz for hop in hops) for pick in (min, max))
            margin = max((upper - lower) / 15, 2 * max(hop.width_hz for hop in hops))
            band = lower - margin, upper + margin
        stop = min(stop, start + _MOST_SAMPLES)
        figure = Figure((12, 5), layout="constrained")
        axes = figure.subplots()
        draw_spectrogram(axes, recording, start, stop, band)
        for hop in hops:
            height = max(hop.width_hz, (band[1] - band[0]) / 35) / 1e6  # a thinner box would hide its hop
            corner = hop.start_s * 1e3, hop.frequency_hz / 1e6 - height / 2
            axes.add_patch(Rectangle(corner, hop.dwell_s * 1e3, height, fill=False, edgecolor=_BOX, linewidth=0.8))
        axes.set_xlabel("ms" if hops else "ms (no hops were found)")
        self._write(figure, axes, start, stop)

"""The demo's picture: what the adversary heard, with its verdicts along it."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gr_fhadv.evaluation.scoring import outcome
from gr_fhadv.models.annotation import annotated_verdicts
from gr_fhadv.recording.reader import Recording
from gr_fhadv.reports.bands import LEVEL_RANGE, OUTCOME_COLOURS, band_levels, colour_of
from gr_fhadv.reports.charts import as_png
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import BurstIndex

_COLUMNS = 1200


def _draw(spectrum: Axes, strip: Axes, heard: Recording, plan: HopPlan) -> None:
    shown = heard.bursts[: len(plan.classes)]  # one of each class: more would blur the hops
    count, milliseconds, (low, high) = shown[-1].stop, 1e3 / heard.sample_rate, LEVEL_RANGE
    levels = band_levels(heard.read(0, count), heard.sample_rate, *plan.span, _COLUMNS)
    extent = (0, count * milliseconds, plan.span[0] / 1e6, plan.span[1] / 1e6)
    spectrum.imshow(levels, "magma", origin="lower", aspect="auto", extent=extent, vmin=low, vmax=high)
    spectrum.set(ylabel="MHz", xticks=[])
    for burst in shown:
        height = 0.9 if plan.classes[burst.label].band[0] == plan.span[0] else 0.05  # in the band that it leaves empty
        place = ((burst.start + burst.count / 2) * milliseconds, height * extent[3])
        spectrum.text(*place, f"true class {burst.label}", color="white", ha="center")
    truth = BurstIndex(heard.bursts)
    for verdict in (each for each in annotated_verdicts(heard) if each.sample_stop <= count):
        start, width = verdict.sample_start * milliseconds, verdict.sample_count * milliseconds
        strip.barh(0, width, left=start, color=colour_of(outcome(verdict, truth)), edgecolor="white")
        text = "-" if verdict.label is None else str(verdict.label)
        strip.text(start + width / 2, 0, text, color="white", ha="center", va="center")
    strip.set(yticks=[0], yticklabels=["verdict"], xlim=extent[:2], frame_on=False)


def chain_picture(recordings: Mapping[str, Recording], plan: HopPlan) -> bytes:
    """A PNG with a spectrogram of each recording's first bursts, under its title."""
    figure = Figure((12, 2.9 * len(recordings)), layout="constrained")
    axes = figure.subplots(2 * len(recordings), height_ratios=[7, 1] * len(recordings))
    for spectrum, strip, (title, heard) in zip(axes[::2], axes[1::2], recordings.items(), strict=True):
        spectrum.set_title(title, loc="left")
        _draw(spectrum, strip, heard, plan)
    axes[-1].set_xlabel("ms")
    patches = [Patch(color=colour, label=name) for name, colour in OUTCOME_COLOURS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), frameon=False)
    return as_png(figure)

"""The picture of a running experiment, drawn again for each `Moment`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gr_fhadv.evaluation.watch import DAMAGED, DELIVERED, LOST, Moment, Span
from gr_fhadv.reports.bands import LEVEL_RANGE, OUTCOME_COLOURS, band_levels, colour_of

_PACKET_COLOURS = {DELIVERED: "#009e73", DAMAGED: "#e69f00", LOST: "#000000"}
_TRUTH = "#cfe3f2"
_COLUMNS = 512
_MOST_NAMED = 16  # verdicts under the spectrogram that have room for their class's number


def _verdicts_summary(moment: Moment) -> str:
    if moment.share_wrong is None:
        return "Listener: no true classes to score by" if moment.verdicts else "Listener: no verdicts yet"
    return f"Listener: {moment.share_wrong:.0%} wrong, {moment.share_right:.0%} right, of {moment.scored.total()}"


def _packets_summary(moment: Moment) -> str:
    if moment.packets is None:
        return "Friendly link: no packets yet"
    fates = Counter(each.outcome for each in moment.packets)
    return f"Friendly link: {fates[DELIVERED]} of {fates.total()} packets delivered"


class LiveView:
    """Draws on `figure`: the last `detail` seconds as a spectrogram, and `history` seconds of verdicts and packets.

    span: the lowest and highest band edge, in Hz. names: the listener's classes.
    """

    def __init__(
        self, figure: Figure, span: tuple[float, float], names: Sequence[str], detail: float, history: float
    ) -> None:
        self._span, self._no_class = span, len(names)
        # Fixed places, since a layout engine would double the time for each frame.
        places = {"bands": (0.56, 0.38), "strip": (0.51, 0.04), "verdicts": (0.2, 0.19), "packets": (0.075, 0.045)}
        self._axes = {name: figure.add_axes((0.165, low, 0.815, high)) for name, (low, high) in places.items()}
        bands, strip, verdicts, packets = self._axes.values()
        extent = (-1e3 * detail, 0, span[0] / 1e6, span[1] / 1e6)
        low, high = LEVEL_RANGE
        self._image = bands.imshow(
            np.zeros((1, 1)), "magma", vmin=low, vmax=high, origin="lower", aspect="auto", extent=extent
        )
        bands.set(ylabel="MHz", xticks=[])
        bands.set_title(f"What the listener hears: the last {1e3 * detail:g} ms", loc="left", fontweight="bold")
        strip.set(xlim=extent[:2], ylim=(-0.5, 0.5), yticks=[0], yticklabels=["verdict"])
        strip.xaxis.set_major_formatter("{x:g} ms")
        rows = [*(f"{number}: {name}".replace("$", r"\$") for number, name in enumerate(names)), "no class"]
        verdicts.set(xlim=(-history, 0), xticks=[], ylim=(len(rows) - 0.5, -0.5))
        verdicts.set_yticks(range(len(rows)), rows, fontsize=9)
        packets.set(xlim=(-history, 0), ylim=(-0.5, 0.5), yticks=[0], yticklabels=["packets"])
        packets.xaxis.set_major_formatter("{x:g} s")
        for axes, colours in ((verdicts, {"true class": _TRUTH} | OUTCOME_COLOURS), (packets, _PACKET_COLOURS)):
            key = [Patch(color=colour, label=name) for name, colour in colours.items()]
            style = {"ncols": len(key), "frameon": False, "fontsize": 9, "borderaxespad": 0, "handlelength": 1}
            axes.legend(handles=key, loc="lower right", bbox_to_anchor=(1, 1), **style)
        self._drawn: list[Artist] = []

    def show(self, moment: Moment) -> None:
        for artist in self._drawn:
            artist.remove()
        self._drawn = []
        _, strip, verdicts, packets = self._axes.values()
        if moment.now:
            lower, upper = (edge + moment.origin for edge in self._span)
            self._image.set_data(band_levels(moment.samples, moment.rate, lower, upper, _COLUMNS))
        recent = [each for each in moment.verdicts if each.stop > moment.now - len(moment.samples)]
        self._bars(strip, moment, recent, [colour_of(each.outcome) for each in recent], per_second=1e3)
        for each in recent if len(recent) <= _MOST_NAMED else []:
            middle = ((each.start + each.stop) / 2 - moment.now) / moment.rate * 1e3
            text = "none" if each.label is None else f"class {each.label}"
            self._drawn.append(strip.text(middle, 0, text, color="white", ha="center", va="center", clip_on=True))
        for row in range(self._no_class + 1):
            sent = [Span(each.start, each.stop, row, None) for each in moment.bursts if each.label == row]
            self._bars(verdicts, moment, sent, [_TRUTH], row, height=1)
            said = [each for each in moment.verdicts if row == (self._no_class if each.label is None else each.label)]
            self._bars(verdicts, moment, said, [colour_of(each.outcome) for each in said], row, height=0.55)
        arrived = moment.packets or []
        self._bars(packets, moment, arrived, [_PACKET_COLOURS[each.outcome or LOST] for each in arrived])
        verdicts.set_title(_verdicts_summary(moment), loc="left", fontweight="bold")
        packets.set_title(_packets_summary(moment), loc="left", fontweight="bold")

    def _bars(
        self,
        axes: Axes,
        moment: Moment,
        spans: list[Span],
        colours: list[str],
        row: int = 0,
        height: float = 1.0,
        per_second: float = 1.0,
    ) -> None:
        scale = per_second / moment.rate
        ranges = [((each.start - moment.now) * scale, (each.stop - each.start) * scale) for each in spans]
        bars = axes.broken_barh(ranges, (row - height / 2, height), facecolors=colours, edgecolor="white", lw=0.5)
        self._drawn.append(bars)

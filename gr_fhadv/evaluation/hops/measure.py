"""The hops of a recording, and their annotations."""

from collections.abc import Callable, Iterator, Sequence

from gr_fhadv.evaluation.hops.finder import Hop, HopFinder
from gr_fhadv.evaluation.hops.resolution import choose_resolution
from gr_fhadv.evaluation.hops.summary import HopSummary, Train
from gr_fhadv.recording.annotate import check_editable, edit_annotations
from gr_fhadv.recording.metadata import COUNT, EDGES, RECORDER, START, Fields
from gr_fhadv.recording.reader import Recording

_POWER = "fhadv:hop_power_db"


def find_hops(recording: Recording, dwell: float | None = None) -> Iterator[Hop]:
    """Each hop of a recording at any rate, in the order of their starts and in bounded memory.

    dwell: roughly how long the hops of interest last, in seconds. By default it is estimated from the strongest.
    Hops from a fifth of that to eight times it are found. None spans a retune or a gap.
    """
    resolution = choose_resolution(recording, dwell)
    for stretch in recording.stretches:
        finder = HopFinder(resolution, recording.sample_rate, stretch.start)
        for chunk in recording.chunks(stretch.start, stretch.stop):
            yield from finder.process(chunk)
        yield from finder.flush()


def _is_hop(entry: Fields) -> bool:
    return _POWER in entry


def _annotation(recording: Recording, hop: Hop) -> Fields:
    centre = recording.stretch_at(hop.sample_start).frequency + hop.frequency_hz
    edges = dict(zip(EDGES, (centre - hop.width_hz / 2, centre + hop.width_hz / 2), strict=True))
    fields = {START: hop.sample_start, COUNT: hop.sample_count, "core:label": "hop", "core:generator": RECORDER}
    return fields | edges | {_POWER: hop.power_db}


def measure_hops(
    recording: Recording,
    dwell: float | None = None,
    annotate: bool = False,
    force: bool = False,
    sinks: Sequence[Callable[[Hop], object]] = (),
) -> tuple[int, list[Train]]:
    """What `fhadv hops` does. Returns the number of hops, and the steady trains among them.

    dwell: as for `find_hops`. sinks: each is called with each hop in turn.
    annotate: store the hops in the recording's metadata, as boxes. force: replace those stored before.
    """
    if annotate:
        check_editable(recording, _is_hop, "measured hops", force)
    summary, notes = HopSummary(), []
    for hop in find_hops(recording, dwell):
        for sink in (summary.add, *sinks):
            sink(hop)
        notes += [_annotation(recording, hop)] if annotate else []
    if annotate:
        edit_annotations(recording, _is_hop, notes)
    return summary.count, summary.trains()

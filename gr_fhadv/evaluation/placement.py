"""Where each sent burst lies in a capture. All positions and counts are in the capture's own samples.

A received burst is known by its header, and anchors the transmitter's record to the capture. A lost one lies where
the anchors around it imply, provided that they agree. If they do not, samples went missing somewhere between them,
as when a driver overflows without saying so, and no burst between them can be placed.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from gr_fhadv.recording.tuning import Tuned
from gr_fhadv.waveform.receiver import Packet
from gr_fhadv.waveform.stream import Burst

RECEIVED, LOST, AT_GAP, OUT_OF_BAND = "received", "lost", "at a gap", "out of band"
_CLOCK_ERROR = 1e-4  # between two radios; twice what the friendly receiver tracks


class Placed(NamedTuple):
    """A sent burst and its fate. Its `start` is in the capture if it was RECEIVED or LOST.

    `doubtful` says that the record does not prove that it went on the air.
    """

    burst: Burst
    fate: str
    packet: Packet | None = None
    doubtful: bool = False


@dataclass(frozen=True)
class Record:
    """What a transmitter sent, perhaps in a loop of `length` samples. Bursts are numbered on through the laps.

    drained: False if the transmitter was stopped with part of it still in the radio's queue.
    underruns: about where its radio ran dry, by the transmitter's own estimate.
    """

    bursts: Sequence[Burst]
    length: int
    drained: bool = True
    underruns: Sequence[int] = ()

    def burst(self, number: int) -> Burst:
        laps, index = divmod(number, len(self.bursts))
        return replace(self.bursts[index], start=self.bursts[index].start + laps * self.length)

    def paused(self, first: int, last: int) -> bool:
        """Whether the radio ran dry within these two bursts, or between them."""
        start, stop = self.burst(min(first, last)).start, self.burst(max(first, last)).stop
        return any(start < position < stop for position in self.underruns)


class _Piece(NamedTuple):
    """An unbroken stretch. `time` is its start plus all samples known to be lost before it.

    A gap of unknown size begins a new `epoch`; only within one epoch can times be compared.
    """

    start: int
    length: int
    time: int
    epoch: int
    classes: tuple[int, ...]


class _Anchor(NamedTuple):
    """A received burst. `shift` leads from positions in the record to times in the capture."""

    number: int
    shift: int
    epoch: int
    packet: Packet


def _pieces(stretches: Sequence[Tuned]) -> Iterator[_Piece]:
    lost = epoch = 0
    for tuned in stretches:
        start, stop = tuned.stretch.start, tuned.stretch.stop
        counted = tuned.stretch.capture.get("core:global_index", start) - start
        epoch += counted <= lost
        lost = max(lost, counted)
        yield _Piece(start, stop - start, start + lost, epoch, tuned.classes)


class Placement:
    """`placed` has every burst that was sent wholly within the capture, in order.

    untold_gaps: how often the anchors disagree where the capture marks no gap of unknown size.
    slack: the error in a packet's position that is no sign of a gap.
    """

    def __init__(self, record: Record, stretches: Sequence[Tuned], packets: Sequence[Packet], slack: int) -> None:
        self._record, self._pieces, self._slack = record, list(_pieces(stretches)), slack
        self.placed: list[Placed] = []
        self.untold_gaps = 0
        if not (anchors := list(self._anchors(packets))):
            return
        looped = anchors[-1].number >= len(record.bursts)
        self.placed += reversed(list(self._beyond(anchors[0], -1, looped)))
        for before, after in pairwise(anchors):
            slipped = before.epoch == after.epoch and not self._agree(before, after)
            self.untold_gaps += slipped
            self.placed.append(self._received(before, slipped))
            for number in range(before.number + 1, after.number):
                if before.epoch == after.epoch:
                    trusted = [] if slipped else [before, after]
                else:
                    trusted = [each for each in (before, after) if not record.paused(each.number, number)]
                self.placed.append(self._missing(number, trusted))
        self.placed += [self._received(anchors[-1], slipped=False), *self._beyond(anchors[-1], 1, looped)]

    def _anchors(self, packets: Sequence[Packet]) -> Iterator[_Anchor]:
        indices = {(burst.sequence, burst.nonce): index for index, burst in enumerate(self._record.bursts)}
        count, length = len(self._record.bursts), self._record.length
        last: _Anchor | None = None
        for packet in packets:
            if (index := indices.get((packet.sequence, packet.nonce))) is None:
                continue
            piece = self._pieces[bisect_right(self._pieces, packet.sample_start, key=lambda each: each.start) - 1]
            number = last.number + 1 + (index - last.number - 1) % count if last else index
            shift = piece.time + packet.sample_start - piece.start - self._record.burst(number).start
            anchor = _Anchor(number, shift, piece.epoch, packet)
            if last and (laps := round((shift - last.shift) / length)) > 0:  # whole laps may have been lost
                later = anchor._replace(number=number + laps * count, shift=shift - laps * length)
                anchor = later if self._agree(last, later) else anchor
            yield (last := anchor)

    def _agree(self, before: _Anchor, after: _Anchor) -> bool:
        apart = self._record.burst(after.number).start - self._record.burst(before.number).start
        return abs(after.shift - before.shift) <= self._slack + _CLOCK_ERROR * apart

    def _received(self, anchor: _Anchor, slipped: bool) -> Placed:
        """`slipped`: a gap lies somewhere after its start. A good CRC shows that none lies within it."""
        cut = not anchor.packet.crc_ok and (slipped or self._record.paused(anchor.number, anchor.number))
        burst = replace(self._record.burst(anchor.number), start=anchor.packet.sample_start)
        return Placed(burst, AT_GAP) if cut else Placed(burst, RECEIVED, anchor.packet)

    def _missing(self, number: int, anchors: Sequence[_Anchor]) -> Placed:
        """A burst that was not received is lost only if it lies wholly in one stretch, and in the capture's band."""
        burst = self._record.burst(number)
        for anchor in sorted(anchors, key=lambda each: abs(each.number - number)):
            time = burst.start + anchor.shift
            index = bisect_right(self._pieces, time + self._slack, key=lambda each: each.time) - 1
            piece = self._pieces[max(index, 0)]
            inside = -self._slack <= time - piece.time <= piece.length - burst.count + self._slack
            if inside and piece.epoch == anchor.epoch and burst.label in piece.classes:
                return Placed(replace(burst, start=piece.start + max(time - piece.time, 0)), LOST)
        return Placed(burst, AT_GAP if any(burst.label in each.classes for each in self._pieces) else OUT_OF_BAND)

    def _beyond(self, anchor: _Anchor, direction: int, looped: bool) -> Iterator[Placed]:
        """The bursts from the first or last anchor outwards, to the capture's edge."""
        begins, ends = self._pieces[0].time, self._pieces[-1].time + self._pieces[-1].length
        number = anchor.number + direction
        doubtful = looped or (direction > 0 and not self._record.drained)  # a loop may begin and end at any time
        while looped or 0 <= number < len(self._record.bursts):
            burst, paused = self._record.burst(number), self._record.paused(anchor.number, number)
            if burst.start + anchor.shift < begins - self._slack or burst.stop + anchor.shift > ends + self._slack:
                return
            yield self._missing(number, [] if paused else [anchor])._replace(doubtful=doubtful)
            number += direction

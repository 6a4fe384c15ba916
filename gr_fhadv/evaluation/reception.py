"""The friendly receiver on a recording, and what it missed."""

import statistics
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from gr_fhadv.errors import require
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import tune
from gr_fhadv.waveform.burst import DEFAULT_KEY, LEAD_SYMBOLS, SEQUENCES, BurstFormat
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.packets import LinkTally, Packet
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.receiver import Receiver


class Reception:
    """Iterate over it for a recording's packets, with positions in the recording's own samples.

    Annotations play no part in receiving. plan: needed only if the recording stores none and is not the paper's.
    origin: Hz from the capture's centre to the plan's 0 Hz, if not as stored.
    """

    def __init__(
        self,
        recording: Recording,
        plan: HopPlan | str | Path | None = None,
        key: str = DEFAULT_KEY,
        origin: float | None = None,
    ) -> None:
        hop_plan = choose_plan(plan, (recording.name, recording.plan))
        self._recording, self._format = recording, BurstFormat(hop_plan, key)
        self._stretches = tune(recording, hop_plan, hop_plan.sample_rate, origin)
        require(
            max(stretch.count for stretch in self._stretches) >= LEAD_SYMBOLS * hop_plan.symbol_samples,
            f"{recording.name} is shorter than a burst's preamble and header "
            f"({LEAD_SYMBOLS / hop_plan.symbol_rate:g} s)",
        )
        self.packets: list[Packet] = []
        self.ends_inside_burst = False

    def __iter__(self) -> Iterator[Packet]:
        self.packets = []
        for stretch in self._stretches:
            receiver = Receiver(self._format.plan, self._format.key, classes=stretch.classes)
            for packet in stretch.findings(receiver):
                self.packets.append(packet)
                yield packet
            self.ends_inside_burst = receiver.inside_burst

    def summary(self) -> str:
        """One line on the packets so far, of which there must be some."""
        tally = LinkTally().add(self.packets)
        counted = f"{tally.ber:.2g} ({tally.bit_errors} of {tally.bits} bits)" if tally.bits else ""
        offset = round(statistics.median(packet.offset_hz for packet in self.packets))
        return (
            f"{tally.bursts} bursts, {tally.crc_ok} with a good CRC, {tally.lost} lost between them; "
            f"BER {counted or 'unknown (not the test pattern)'}; carrier offset {offset} Hz"
        )

    def payload(self) -> bytes:
        """The payloads whose CRC holds, one after the other. `holes` says whether that is all."""
        return b"".join(packet.payload for packet in self.packets if packet.crc_ok)

    def holes(self) -> list[str]:
        """Each sign that `payload` lacks bytes which were sent during the recording, in words."""
        holes = [f"burst {packet.sequence} fails its CRC" for packet in self.packets if not packet.crc_ok]
        for earlier, later in pairwise(self.packets):
            if later.sequence != (earlier.sequence + 1) % SEQUENCES:
                holes.append(f"burst {earlier.sequence} is followed by burst {later.sequence}")
        for first in self.packets[:1]:
            if first.sequence and first.sample_start >= 0.99 * first.sample_count:  # room for a burst before it
                holes.append(f"nothing was received before burst {first.sequence}")
        return holes or [f"burst {sequence} is annotated but was not received" for sequence in self._annotated_only()]

    def _annotated_only(self) -> list[int]:
        """Only the transmitter's annotations can tell that the last bursts are missing."""
        shortest = self._format.symbol_count(1) / self._format.plan.symbol_rate * self._recording.sample_rate
        heard_until = max((packet.sample_start + packet.sample_count // 2 for packet in self.packets), default=0)
        later = [burst for burst in self._recording.bursts if burst.start > heard_until and burst.count >= shortest - 1]
        whole = later[:-1] if self.ends_inside_burst else later
        return [burst.sequence for burst in whole if burst.sequence is not None]


def receive_recording(
    recording: Recording, plan: HopPlan | str | Path | None = None, key: str = DEFAULT_KEY, origin: float | None = None
) -> Iterator[Packet]:
    """The packets of a `Reception`."""
    return iter(Reception(recording, plan, key, origin))

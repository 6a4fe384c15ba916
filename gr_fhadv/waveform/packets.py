"""What the receiver reports: a packet for each burst, totals over them, and long packets put together again."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from gr_fhadv.waveform.burst import SEQUENCES


@dataclass(frozen=True)
class Packet:
    """A burst whose header was read. `bit_errors` is None unless it carried the test pattern.

    sample_start, sample_count: where it lies. label: its class. sequence, nonce: from its header.
    power: of the burst as received. offset_hz: carrier error at the middle of its band.
    pattern: the number of its recurring hop pattern; None for fresh hops.
    continued, more: the payload is part of a long packet, with other parts before it and after it.
    """

    sample_start: int
    sample_count: int
    label: int
    sequence: int
    nonce: int
    payload: bytes
    crc_ok: bool
    bit_errors: int | None
    offset_hz: float
    power: float
    pattern: int | None = None
    continued: bool = False
    more: bool = False

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"payload": self.payload.hex()}


@dataclass
class LinkTally:
    """Totals over packets; `lost` counts the sequence numbers missing between them."""

    bursts: int = 0
    crc_ok: int = 0
    lost: int = 0
    bits: int = 0
    bit_errors: int = 0
    _expected: int | None = None

    def add(self, packets: Iterable[Packet]) -> "LinkTally":
        for packet in packets:
            skipped = 0 if self._expected is None else (packet.sequence - self._expected) % SEQUENCES
            self.lost += skipped if skipped < SEQUENCES // 2 else 0  # a step back is a restart
            self._expected = packet.sequence + 1
            self.bursts += 1
            self.crc_ok += packet.crc_ok
            if packet.bit_errors is not None:
                self.bits += 8 * len(packet.payload)
                self.bit_errors += packet.bit_errors
        return self

    @property
    def ber(self) -> float | None:
        return self.bit_errors / self.bits if self.bits else None


class Reassembler:
    """Joins the bursts of each long packet. One that lacks a part, or has a damaged one, has `crc_ok` False."""

    def __init__(self) -> None:
        self._parts: list[Packet] = []

    def process(self, bursts: Iterable[Packet]) -> list[Packet]:
        packets = []
        for burst in bursts:
            if self._parts and not (burst.continued and burst.sequence == (self._parts[-1].sequence + 1) % SEQUENCES):
                packets += self.flush()
            self._parts.append(burst)
            if not burst.more:
                packets += self.flush()
        return packets

    def flush(self) -> list[Packet]:
        parts, self._parts = self._parts, []
        if not parts:
            return []
        first, last = parts[0], parts[-1]
        whole = not first.continued and not last.more and all(part.crc_ok for part in parts)
        count = last.sample_start + last.sample_count - first.sample_start
        payload = b"".join(part.payload for part in parts)
        return [replace(first, sample_count=count, payload=payload, crc_ok=whole, more=last.more)]

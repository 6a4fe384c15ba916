"""The friendly receiver: it finds, dehops and checks bursts with nothing but the plan and the key."""

import math
from collections.abc import Sequence

import numpy as np

from gr_fhadv.errors import require
from gr_fhadv.waveform.burst import DEFAULT_KEY, LEAD_SYMBOLS, LEAST_FILLER, BurstFormat, Header, to_bits
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.demodulator import LAG_SYMBOLS, Demodulator, Payload
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.packets import LinkTally, Packet
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.search import Search
from gr_fhadv.waveform.stream import SampleBuffer

__all__ = ["LinkTally", "Packet", "Receiver", "ideal_ber"]

_LOUDEST = 1e12  # beyond this, sums of power overflow single precision


class Receiver:
    """Samples at the plan's rate in, packets out; the same ones however the stream is chunked.

    max_offset_hz: the largest carrier error to search; the default is 50 ppm of 2.5 GHz.
    classes: those to look for, where the stream does not hold every band; by default all.
    """

    def __init__(
        self,
        plan: HopPlan | None = None,
        key: str = DEFAULT_KEY,
        max_offset_hz: float = 125e3,
        classes: Sequence[int] = (),
    ) -> None:
        plan = choose_plan(plan)
        self._format, self._symbol = BurstFormat(plan, key), plan.symbol_samples
        require(max_offset_hz >= 0, "the largest carrier offset must not be negative")
        classes = [plan.check_class(label) for label in classes or range(len(plan.classes))]
        self._search = Search(self._format, min(max_offset_hz, plan.sample_rate / 8), classes)
        self._stream = SampleBuffer()
        self._begin_at(0)
        self._reading: tuple[Demodulator, Header] | None = None

    @property
    def inside_burst(self) -> bool:
        """Whether it has read a header and still lacks the end of that burst."""
        return self._reading is not None

    def _begin_at(self, position: int) -> None:
        """A burst often starts right here, so look at just the next few positions first."""
        self._position, self._starts = position - 2 * self._search.frame, 4 * self._search.frame

    def process(self, samples: Samples) -> list[Packet]:
        """Take complex64 [n] samples, which must not change afterwards; give the packets that they complete."""
        parts = np.ascontiguousarray(samples, np.complex64).view(np.float32)
        if len(parts) and not -_LOUDEST < parts.min() <= parts.max() < _LOUDEST:
            samples = np.where(np.abs(samples) < _LOUDEST, samples, 0)  # a bad sample costs only itself
        self._stream.append(samples)
        return self._advance(ended=False)

    def flush(self) -> list[Packet]:
        """End the stream. A burst that it cuts short is dropped."""
        return self._advance(ended=True)

    def _advance(self, ended: bool) -> list[Packet]:
        packets = []
        while self._position < self._stream.stop:
            if self._reading:
                demodulator, header = self._reading
                count = self._format.symbol_count(header.length) * self._symbol
                if demodulator.start + count > self._stream.stop + ended * LEAST_FILLER * self._symbol:
                    break
                payload = demodulator.payload(header)
                packets.append(self._packet(demodulator, header, payload, count))
                self._reading = None
                # Where a radio has dropped samples, another burst may begin before this one should have ended.
                self._begin_at(demodulator.start + (LEAD_SYMBOLS * self._symbol if payload.broke_off else count))
            else:
                stop = self._position + self._search.needs(self._starts)
                if stop + LAG_SYMBOLS * self._symbol > self._stream.stop and not ended:
                    break
                self._look(self._stream.read(self._position, stop))
            self._stream.drop_before(self._position - 4 * self._search.hop - 2 * LAG_SYMBOLS * self._symbol)
        return packets

    def _look(self, samples: Samples) -> None:
        sighting = self._search(samples, self._starts)
        if sighting is None:
            self._position += self._starts
        else:
            sighting = sighting._replace(start=self._position + sighting.start)
            demodulator = Demodulator(self._format, self._stream, sighting)
            if header := demodulator.header():
                self._reading = demodulator, header
                return
            self._position = sighting.start + self._search.hop
        self._starts = 2 * self._search.lead

    def _packet(self, demodulator: Demodulator, header: Header, payload: Payload, count: int) -> Packet:
        errors = to_bits(payload.content) != to_bits(self._format.test_payload(header))
        return Packet(
            sample_start=max(demodulator.start, 0),
            sample_count=count,
            label=demodulator.label,
            sequence=header.sequence,
            nonce=header.nonce,
            payload=payload.content,
            crc_ok=payload.crc_ok,
            bit_errors=int(errors.sum()) if header.test else None,
            offset_hz=payload.offset_hz,
            power=payload.power,
            pattern=header.pattern,
            continued=header.continued,
            more=header.more,
        )


def ideal_ber(ebn0_db: float) -> float:
    """Coherent BPSK in white noise."""
    return math.erfc(10 ** (ebn0_db / 20)) / 2

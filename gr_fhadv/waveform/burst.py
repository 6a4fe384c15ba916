"""The burst format: preamble, header twice, payload, CRC-32 and filler, on keyed hops."""

import binascii
import hashlib
import math
import struct
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.waveform.modulation import Samples, coherent_hops, shape
from gr_fhadv.waveform.plan import HopPlan

Bits = NDArray[np.uint8]
DEFAULT_KEY = "fhadv"
MAX_PAYLOAD = 255
NONCES = 1 << 15
SEQUENCES = 1 << 16
PREAMBLE_SYMBOLS = 120
HEADER_BITS = 56
LEAD_SYMBOLS = PREAMBLE_SYMBOLS + 2 * HEADER_BITS
_LEAST_FILLER = 2  # so that the last pulse that matters is not cut off


def to_bits(content: bytes) -> Bits:
    return np.unpackbits(np.frombuffer(content, np.uint8))


def to_levels(bits: Bits) -> NDArray[np.float32]:
    return np.asarray(1 - 2 * bits.astype(np.float32))


@dataclass(frozen=True)
class Header:
    """`nonce` varies hops and whitening between runs. A `test` payload follows from the key and header."""

    sequence: int
    nonce: int
    length: int
    test: bool

    def pack(self) -> bytes:
        fields = struct.pack(">HHB", self.sequence, self.nonce | self.test * NONCES, self.length)
        return fields + struct.pack(">H", binascii.crc_hqx(fields, 0xFFFF))

    @classmethod
    def unpack(cls, content: bytes) -> "Header | None":
        """None if the CRC fails."""
        sequence, word, length = struct.unpack(">HHB", content[:5])
        header = cls(sequence, word % NONCES, length, word >= NONCES)
        return header if header.pack() == content else None


@dataclass(frozen=True)
class BurstFormat:
    """What transmitter and receiver share. The key scrambles; it is not encryption."""

    plan: HopPlan
    key: str = DEFAULT_KEY

    def _keyed(self, count: int, *purpose: str | int) -> bytes:
        # SHAKE gives the same bytes in every release of every library; NumPy's generators need not.
        return hashlib.shake_128("/".join(map(str, (*purpose, self.key))).encode()).digest(count)

    def _keyed_bits(self, count: int, *purpose: str | int) -> Bits:
        return to_bits(self._keyed(math.ceil(count / 8), *purpose))[:count]

    def preamble(self) -> NDArray[np.float32]:
        """[PREAMBLE_SYMBOLS] levels, the same in every class."""
        return to_levels(self._keyed_bits(PREAMBLE_SYMBOLS, "preamble"))

    def symbol_count(self, payload_length: int) -> int:
        """Whole hops in every class, so that a burst's length does not betray its class."""
        unit = math.lcm(*(self.plan.hop_symbols(label) for label in range(len(self.plan.classes))))
        return unit * math.ceil((LEAD_SYMBOLS + 8 * (payload_length + 4) + _LEAST_FILLER) / unit)

    def lead_hops(self, label: int) -> int:
        return math.ceil(LEAD_SYMBOLS / self.plan.hop_symbols(label))

    def channels(self, label: int, header: Header | None = None) -> NDArray[np.int64]:
        """The channel of each hop, never the same twice running. Without a header: the fixed lead only."""
        lead = self.lead_hops(label)
        draws = self._keyed(2 * lead, "lead", label)
        if header:
            later = self.symbol_count(header.length) // self.plan.hop_symbols(label) - lead
            draws += self._keyed(2 * later, "hops", label, header.sequence, header.nonce)
        steps = 1 + np.frombuffer(draws, ">u2").astype(np.int64) % (self.plan.channels - 1)
        return np.asarray(steps.cumsum() % self.plan.channels)

    def test_payload(self, header: Header) -> bytes:
        return self._keyed(header.length, "test", header.sequence, header.nonce)

    def _header_whitening(self) -> Bits:
        return self._keyed_bits(2 * HEADER_BITS, "header")

    def _body_whitening(self, header: Header) -> Bits:
        count = self.symbol_count(header.length) - LEAD_SYMBOLS
        return self._keyed_bits(count, "body", header.sequence, header.nonce)

    def modulate(self, label: int, header: Header, payload: bytes) -> Samples:
        """One burst of unit power."""
        body = self._body_whitening(header)
        content = to_bits(payload + struct.pack(">I", zlib.crc32(payload)))
        body[: len(content)] ^= content
        bits = np.concatenate([np.tile(to_bits(header.pack()), 2) ^ self._header_whitening(), body])
        plan = self.plan
        frequencies = plan.centres(label)[self.channels(label, header)] / plan.sample_rate
        samples = coherent_hops(frequencies, plan.hop_samples(label))
        samples *= shape(np.concatenate([self.preamble(), to_levels(bits)]), plan.symbol_samples)
        return samples

    def read_header(self, levels: NDArray[np.float32]) -> Header | None:
        """From a burst's soft symbols, [LEAD_SYMBOLS or more]."""
        copies = levels[PREAMBLE_SYMBOLS:LEAD_SYMBOLS] * to_levels(self._header_whitening())
        return Header.unpack(np.packbits(copies.reshape(2, -1).sum(0) < 0).tobytes())

    def read_payload(self, levels: NDArray[np.float32], header: Header) -> tuple[bytes, bool]:
        """The payload in a whole burst's soft symbols, and whether its CRC holds."""
        content = np.packbits((levels[LEAD_SYMBOLS:] < 0) ^ self._body_whitening(header)).tobytes()
        payload, check = content[: header.length], content[header.length : header.length + 4]
        return payload, check == struct.pack(">I", zlib.crc32(payload))

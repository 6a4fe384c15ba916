"""The burst format: preamble, header twice, payload, CRC-32 and filler, on keyed hops."""

import binascii
import hashlib
import math
import struct
import zlib
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.errors import require
from gr_fhadv.waveform.modulation import Samples, coherent_hops, shape
from gr_fhadv.waveform.plan import HopPlan

Bits = NDArray[np.uint8]
DEFAULT_KEY = "fhadv"
MAX_PAYLOAD = 255
MAX_PATTERNS = 256  # a pattern's number is the low byte of the nonce
NONCES = 1 << 15
SEQUENCES = 1 << 16
PREAMBLE_SYMBOLS = 120
HEADER_BITS = 56
LEAD_SYMBOLS = PREAMBLE_SYMBOLS + 2 * HEADER_BITS
# A header's three flags are masks on its CRC. All their combinations differ in 8 bits, so noise cannot mimic one.
_PATTERNED, _CONTINUED, _MORE = 0xA55A, 0x3C3C, 0x0FF0
_AGREEMENT = 0.5  # of a header's two copies: 0.9 at an Eb/N0 of 0 dB, and 0 +- 0.2 for noise that passes the CRC
_LONGEST_UNIT = 1 << 26  # samples, which are 512 MB
_CYCLE_HOPS = 15  # of the slowest class; with the paper's plan, a 32-byte burst is the lead and one cycle
LEAST_FILLER = 2  # so that the last pulse that matters is not cut off


def to_bits(content: bytes) -> Bits:
    return np.unpackbits(np.frombuffer(content, np.uint8))


def to_levels(bits: Bits) -> NDArray[np.float32]:
    return np.asarray(1 - 2 * bits.astype(np.float32))


@dataclass(frozen=True)
class Header:
    """`nonce` varies whitening and fresh hops between runs. A `test` payload follows from the key and header.

    length: payload bytes. patterned: the hops follow a recurring pattern, whose number is part of the nonce.
    continued, more: the payload is part of a long packet, with other parts before it and after it.
    """

    sequence: int
    nonce: int
    length: int
    test: bool
    patterned: bool = False
    continued: bool = False
    more: bool = False

    @property
    def pattern(self) -> int | None:
        return self.nonce % MAX_PATTERNS if self.patterned else None

    def with_pattern(self, pattern: int | None) -> "Header":
        if pattern is None:
            return self
        require(pattern in range(MAX_PATTERNS), f"hop patterns are numbered 0 to {MAX_PATTERNS - 1}")
        return replace(self, nonce=self.nonce - self.nonce % MAX_PATTERNS + pattern, patterned=True)

    def pack(self) -> bytes:
        fields = struct.pack(">HHB", self.sequence, self.nonce | self.test * NONCES, self.length)
        mask = self.patterned * _PATTERNED ^ self.continued * _CONTINUED ^ self.more * _MORE
        return fields + struct.pack(">H", binascii.crc_hqx(fields, 0xFFFF) ^ mask)

    @classmethod
    def unpack(cls, content: bytes) -> "Header | None":
        """None if the CRC fails."""
        sequence, word, length = struct.unpack(">HHB", content[:5])
        headers = (
            cls(sequence, word % NONCES, length, word >= NONCES, *flags) for flags in product((False, True), repeat=3)
        )
        return next((header for header in headers if header.pack() == content), None)


@dataclass(frozen=True)
class BurstFormat:
    """What transmitter and receiver share. The key scrambles; it is not encryption."""

    plan: HopPlan
    key: str = DEFAULT_KEY

    def __post_init__(self) -> None:
        require(
            self._whole_hops(1) * self.plan.symbol_samples <= _LONGEST_UNIT,
            "a burst must hold whole hops of every class, which this plan's hop rates make too long",
        )

    def _keyed(self, count: int, *purpose: str | int) -> bytes:
        # SHAKE gives the same bytes in every release of every library; NumPy's generators need not.
        return hashlib.shake_128("/".join(map(str, (*purpose, self.key))).encode()).digest(count)

    def _keyed_bits(self, count: int, *purpose: str | int) -> Bits:
        return to_bits(self._keyed(math.ceil(count / 8), *purpose))[:count]

    def preamble(self) -> NDArray[np.float32]:
        """[PREAMBLE_SYMBOLS] levels, the same in every class."""
        return to_levels(self._keyed_bits(PREAMBLE_SYMBOLS, "preamble"))

    def _whole_hops(self, symbols: int) -> int:
        """So many symbols, rounded up to whole hops in every class."""
        unit = math.lcm(*(self.plan.hop_symbols(label) for label in range(len(self.plan.classes))))
        return unit * math.ceil(symbols / unit)

    def symbol_count(self, payload_length: int) -> int:
        """The same in every class, so that a burst's length does not betray its class."""
        return self._whole_hops(LEAD_SYMBOLS + 8 * (payload_length + 4) + LEAST_FILLER)

    @property
    def cycle_symbols(self) -> int:
        """After the lead, a recurring pattern's hops repeat with this period."""
        return self._whole_hops(_CYCLE_HOPS * max(map(self.plan.hop_symbols, range(len(self.plan.classes)))))

    def lead_hops(self, label: int) -> int:
        """The hops that hold preamble and header. They are the same in all of a class's bursts."""
        return math.ceil(LEAD_SYMBOLS / self.plan.hop_symbols(label))

    def _walk(self, label: int, later: int, *purpose: str | int) -> NDArray[np.int64]:
        """The lead's channels and so many later ones, never the same twice running."""
        draws = self._keyed(2 * self.lead_hops(label), "lead", label) + self._keyed(2 * later, *purpose)
        steps = 1 + np.frombuffer(draws, ">u2").astype(np.int64) % (self.plan.channels - 1)
        return np.asarray(steps.cumsum() % self.plan.channels)

    def channels(self, label: int, header: Header | None = None) -> NDArray[np.int64]:
        """[hops]: the channel of each hop of a burst. Without a header: of the lead only."""
        if header is None:
            return self._walk(label, 0)
        hops = self.symbol_count(header.length) // self.plan.hop_symbols(label)
        if header.pattern is not None:
            return self.pattern_channels(label, header.pattern, hops)
        return self._walk(label, hops - self.lead_hops(label), "hops", label, header.sequence, header.nonce)

    def pattern_channels(self, label: int, pattern: int, hops: int) -> NDArray[np.int64]:
        """[hops]: the first channels of a recurring pattern, which is the lead and then one cycle over and over."""
        walk = self._walk(label, self.cycle_symbols // self.plan.hop_symbols(label), "pattern", label, pattern)
        lead, cycle = np.split(walk, [self.lead_hops(label)])
        while cycle[-1] in (cycle[-2], cycle[0]):  # a hop must change channel where the cycle wraps, too
            cycle[-1] = (cycle[-1] + 1) % self.plan.channels
        return np.asarray(np.concatenate([lead, np.resize(cycle, hops)])[:hops])

    def test_payload(self, header: Header) -> bytes:
        return self._keyed(header.length, "test", header.sequence, header.nonce)

    def _header_whitening(self) -> Bits:
        return self._keyed_bits(2 * HEADER_BITS, "header")

    def _body_whitening(self, header: Header) -> Bits:
        count = self.symbol_count(header.length) - LEAD_SYMBOLS
        return self._keyed_bits(count, "body", header.sequence, header.nonce)

    def lead_symbols(self, header: Header) -> NDArray[np.float32]:
        """[LEAD_SYMBOLS] levels of +-1: the preamble, and the header twice."""
        copies = np.tile(to_bits(header.pack()), 2) ^ self._header_whitening()
        return np.concatenate([self.preamble(), to_levels(copies)])

    def symbols(self, header: Header, payload: bytes) -> NDArray[np.float32]:
        """[symbol_count] levels of +-1: all that a burst says."""
        body = self._body_whitening(header)
        content = to_bits(payload + struct.pack(">I", zlib.crc32(payload)))
        body[: len(content)] ^= content
        return np.concatenate([self.lead_symbols(header), to_levels(body)])

    def modulate(
        self, label: int, header: Header, payload: bytes, sample_rate: float | None = None, origin: float = 0.0
    ) -> Samples:
        """One burst of unit power, at the plan's rate or at another whole multiple of its symbol rate.

        origin: Hz from the samples' centre to the plan's 0 Hz.
        """
        plan, rate = self.plan, sample_rate or self.plan.sample_rate
        symbol_samples = round(rate / plan.symbol_rate)
        require(math.isclose(symbol_samples * plan.symbol_rate, rate), "a symbol must last whole samples")
        frequencies = (plan.centres(label)[self.channels(label, header)] + origin) / rate
        samples = coherent_hops(frequencies, plan.hop_symbols(label) * symbol_samples)
        samples *= shape(self.symbols(header, payload), symbol_samples)
        return samples

    def draw(self, rng: np.random.Generator, payload_bytes: int, pattern: int | None = None) -> tuple[Header, bytes]:
        """A random header and payload for `modulate` or `symbols`, on a pattern or with fresh hops."""
        header = Header(int(rng.integers(SEQUENCES)), int(rng.integers(NONCES)), payload_bytes, bool(rng.integers(2)))
        return header.with_pattern(pattern), rng.bytes(payload_bytes)

    def read_header(self, levels: NDArray[np.float32]) -> Header | None:
        """From a burst's soft symbols, [LEAD_SYMBOLS or more]."""
        copies = levels[PREAMBLE_SYMBOLS:LEAD_SYMBOLS] * to_levels(self._header_whitening())
        first, second = copies.astype(np.float64).reshape(2, -1)
        agree = first @ second > _AGREEMENT * (np.abs(first) @ np.abs(second))
        return Header.unpack(np.packbits(first + second < 0).tobytes()) if agree else None

    def read_payload(self, levels: NDArray[np.float32], header: Header) -> tuple[bytes, int]:
        """The payload in a whole burst's soft symbols, and the syndrome of its CRC, which is 0 if that holds."""
        content = np.packbits((levels[LEAD_SYMBOLS:] < 0) ^ self._body_whitening(header)).tobytes()
        payload, check = content[: header.length], content[header.length : header.length + 4]
        return payload, int.from_bytes(check) ^ zlib.crc32(payload)

"""A seeded stream of bursts: the same samples however it is read."""

import math
from collections import Counter, deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.errors import require
from gr_fhadv.waveform.burst import DEFAULT_KEY, MAX_PATTERNS, MAX_PAYLOAD, NONCES, SEQUENCES, BurstFormat, Header
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, join

ALL_CLASSES = -1
PEAK = 1.6  # no burst's amplitude passes this multiple of its RMS; the worst run of symbols reaches 1.5


class Sent(NamedTuple):
    """A burst, the channel of each of its hops, and where its gap stops if the burst ends a packet."""

    burst: Burst
    channels: NDArray[np.int64]
    packet_stop: int | None = None


class _Queued(NamedTuple):
    payload: bytes
    more: bool = False  # the packet goes on in the next burst
    ends_packet: bool = False


class Transmitter:
    """`signal_class` is a class of the plan, or ALL_CLASSES for each in turn; it may change between bursts.

    payload: bytes sent over and over, in bursts of at most `payload_bytes`. With None, bursts carry what
    `send` has queued or else a test pattern from which any receiver with the key can count bit errors.
    gap: seconds of silence after each burst. amplitude: RMS. limit: samples after which the stream ends.
    patterns: each class cycles through this many hop patterns, which follow from the key, beginning with
    number `seed % patterns`. With 0 or None every burst has fresh hops.
    """

    def __init__(
        self,
        signal_class: int = 0,
        *,
        plan: HopPlan | None = None,
        key: str = DEFAULT_KEY,
        seed: int = 0,
        payload: bytes | None = None,
        payload_bytes: int = 32,
        gap: float = 0.0,
        amplitude: float = 1.0,
        limit: int | None = None,
        patterns: int | None = None,
    ) -> None:
        self.patterns = patterns or 0
        require(self.patterns in range(MAX_PATTERNS + 1), f"patterns must be 0 (fresh hops) to {MAX_PATTERNS}")
        require(1 <= payload_bytes <= MAX_PAYLOAD, f"a burst carries 1 to {MAX_PAYLOAD} payload bytes")
        require(0 <= gap <= 1e6, "the gap must be 0 to a million seconds")
        require(0 < amplitude < math.inf, "the amplitude must be above 0")
        require(seed >= 0, "the seed must not be negative")
        require(payload != b"", "the payload is empty")
        self.plan = choose_plan(plan)
        self.format = BurstFormat(self.plan, key)
        self.set_class(signal_class)
        self.limit = limit
        self._seed, self._amplitude = seed, amplitude
        self._payload, self._payload_bytes = payload, payload_bytes
        self._gap = round(gap * self.plan.sample_rate)
        self.rewind()

    def rewind(self) -> None:
        """Begin the stream again, with nothing queued."""
        self.position = self._made = 0
        self._queue: deque[_Queued] = deque()
        self._inside_packet = False
        self._made_of_class: Counter[int] = Counter()
        self._rest: Samples = np.zeros(0, np.complex64)
        self._silence = 0

    def set_class(self, signal_class: int) -> None:
        self._class = signal_class if signal_class == ALL_CLASSES else self.plan.check_class(signal_class)

    @property
    def classes(self) -> tuple[int, ...]:
        """The classes that it sends."""
        return tuple(range(len(self.plan.classes))) if self._class == ALL_CLASSES else (self._class,)

    @property
    def period(self) -> int:
        """Samples from one full burst's start to the next."""
        return self.format.symbol_count(self._payload_bytes) * self.plan.symbol_samples + self._gap

    def samples_for(self, bursts: int) -> int:
        """The length of the first so many bursts and their gaps; a payload's last piece may be short."""
        if not self._payload:
            return bursts * self.period
        pieces = math.ceil(len(self._payload) / self._payload_bytes)
        last = len(self._payload) - (pieces - 1) * self._payload_bytes
        saved = self.format.symbol_count(self._payload_bytes) - self.format.symbol_count(last)
        return bursts * self.period - bursts // pieces * saved * self.plan.symbol_samples

    @property
    def idle(self) -> bool:
        """Between two bursts, with nothing queued."""
        return not (len(self._rest) or self._silence or self._queue)

    def send(self, payload: bytes) -> None:
        """Queue bytes of a stream, in bursts of `payload_bytes`."""
        size = self._payload_bytes
        self._queue.extend(_Queued(payload[first : first + size]) for first in range(0, len(payload), size))

    def send_packet(self, payload: bytes, more: bool = False) -> None:
        """Queue a packet that is to arrive with its own length; past MAX_PAYLOAD bytes it takes several bursts.

        more: these are only its next bytes, and another call will bring the rest.
        """
        for first in range(0, len(payload) or 1, MAX_PAYLOAD):
            goes_on = more or first + MAX_PAYLOAD < len(payload)
            self._queue.append(_Queued(payload[first : first + MAX_PAYLOAD], goes_on, not goes_on))

    def _begin_burst(self) -> Sent:
        if self._payload and not self._queue:
            self.send(self._payload)
        classes = self.classes
        label = classes[self._made % len(classes)]
        nonce = int(np.random.SeedSequence((self._seed, self._made)).generate_state(1)[0]) % NONCES
        own = self._queue.popleft() if self._queue else None
        header = Header(self._made % SEQUENCES, nonce, len(own.payload) if own else self._payload_bytes, not own)
        header = replace(header, continued=self._inside_packet, more=bool(own and own.more))
        self._inside_packet = header.more
        pattern = int((self._seed + self._made_of_class[label]) % self.patterns) if self.patterns else None
        header = header.with_pattern(pattern)
        self._rest = self.format.modulate(label, header, own.payload if own else self.format.test_payload(header))
        if self._amplitude != 1:
            self._rest *= np.float32(self._amplitude)
        self._silence = self._gap
        self._made += 1
        self._made_of_class[label] += 1
        count = len(self._rest) if self.limit is None else min(len(self._rest), self.limit - self.position)
        burst = Burst(self.position, count, label, self._amplitude**2, header.sequence, header.nonce, pattern=pattern)
        packet_stop = burst.stop + self._gap if own and own.ends_packet else None
        return Sent(burst, self.format.channels(label, header), packet_stop)

    def read_some(self, most: int) -> tuple[Samples, Sent | None]:
        """Up to `most` samples of one burst or gap, and the burst if it begins with them."""
        most = most if self.limit is None else min(most, self.limit - self.position)
        sent = self._begin_burst() if most and not len(self._rest) and not self._silence else None
        if len(self._rest):
            samples, self._rest = self._rest[:most], self._rest[most:]
        else:
            samples = np.zeros(min(most, self._silence), np.complex64)
            self._silence -= len(samples)
        self.position += len(samples)
        return samples, sent

    def read(self, count: int) -> tuple[Samples, list[Burst]]:
        """The next `count` samples (fewer at the limit), and the bursts that begin in them."""
        parts: list[Samples] = []
        bursts: list[Burst] = []
        while True:
            samples, sent = self.read_some(count)
            if not len(samples):
                return join(parts), bursts
            parts.append(samples)
            bursts += [sent.burst] if sent else []
            count -= len(samples)

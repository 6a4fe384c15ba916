"""A `Channel` on an endless stream, whose settings may change from burst to burst."""

import math
from collections import deque
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.errors import require
from gr_fhadv.waveform.channel import Channel, unit_noise
from gr_fhadv.waveform.impairments import BAND_REACH
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.stream import SampleBuffer, join

BLOCK = 1 << 16  # samples that a stream's channel works on at once; each block has its own seed for noise


class ChannelStream:
    """A channel on an endless stream, the same however it is chunked. `seed` decides the noise.

    As many samples come out as go in. `flush` adds those that a delay, echo or slow clock still holds; the stream
    may go on after it, as after a pause of that length.
    """

    def __init__(self, channel: Channel, seed: int = 0) -> None:
        require(seed >= 0, "the seed must not be negative")
        self.channel = channel
        self._input = SampleBuffer()
        self._noise_block = lru_cache(3)(lambda number: unit_noise(BLOCK, seed, number).numpy())
        self._position = 0
        self._early = 0  # samples from `_position` on that `catch_up` has given already
        self._changes: deque[tuple[int, int, dict[str, Any]]] = deque()  # output position, epoch, settings
        self._epoch = 0  # the sample from which the clock in force has drifted
        self._last_clock = (0, channel.clock_ppm)  # epoch and error, once all changes have been made
        self._paused = self._flushed = 0  # the silence that flushes have put into the input, and where the last ended

    def arrival(self, position: int) -> float:
        """Where an input sample, at or after the last change, comes out."""
        epoch, clock_ppm = self._last_clock
        return epoch + (position + self._paused - epoch + self.channel.delay) / (1 + clock_ppm * 1e-6)

    def change(self, position: int, **settings: Any) -> None:
        """Change settings, other than `delay`, from an input sample on. A new `clock_ppm` starts in step there."""
        if "clock_ppm" in settings:
            self._last_clock = position + self._paused, settings["clock_ppm"]
        self._changes.append((round(self.arrival(position)), self._last_clock[0], settings))

    def process(self, samples: Samples) -> Samples:
        self._input.append(samples)
        parts: list[Samples] = []
        while True:
            self._make_due_changes()
            count = self._part_length()
            if max(self._input_range(count)[1], self._position + count) > self._input.stop:
                return self._not_yet_given(join(parts))
            parts.append(self._next_part(count))

    def flush(self) -> Samples:
        sent, parts = self._input.stop, []
        tail_stop = math.ceil(self.arrival(sent - self._paused + self.channel.longest_echo))
        stop = max(tail_stop, sent) if sent > self._flushed else sent
        while self._position < stop:
            self._make_due_changes()
            parts.append(self._next_part(min(self._part_length(), stop - self._position)))
        self._input.append(np.zeros(stop - sent, np.complex64))
        self._paused, self._flushed, self._epoch = self._paused + stop - sent, stop, stop
        self._last_clock = stop, self._last_clock[1]
        return self._not_yet_given(join(parts))

    def catch_up(self) -> Samples:
        """For a stream that has paused: all that its input so far decides. Unlike `flush`, it shifts nothing later."""
        decided = math.floor(self.arrival(self._input.stop - self._paused)) - self._position - self._early
        samples = deepcopy(self).flush()[: max(decided, 0)]
        self._early += len(samples)
        return samples

    def _not_yet_given(self, samples: Samples) -> Samples:
        given = min(self._early, len(samples))
        self._early -= given
        return samples[given:]

    def _make_due_changes(self) -> None:
        while self._changes and self._changes[0][0] <= self._position:
            _, self._epoch, settings = self._changes.popleft()
            self.channel = replace(self.channel, **settings)

    def _part_length(self) -> int:
        """Up to the end of the block, or to the next change."""
        to_change = self._changes[0][0] - self._position if self._changes else BLOCK
        return min(BLOCK - self._position % BLOCK, to_change)

    @property
    def _slip(self) -> float:
        """The samples by which the clock would have drifted before its epoch."""
        return self._epoch * self.channel.clock_ppm * 1e-6

    def _input_range(self, count: int) -> tuple[int, int]:
        first, last = self.channel.input_range(self._position, count)
        return math.floor(first - self._slip), math.ceil(last - self._slip)

    def _noise_for(self, start: int, stop: int) -> Tensor:
        numbers = range(start // BLOCK, (stop - 1) // BLOCK + 1)
        blocks = [self._noise_block(number % (1 << 32)) for number in numbers]
        pieces = zip(numbers, blocks, strict=True)
        return torch.from_numpy(join([block[max(start - n * BLOCK, 0) : stop - n * BLOCK] for n, block in pieces]))

    def _next_part(self, count: int) -> Samples:
        channel, start = self.channel, self._position
        first, last = self._input_range(count)
        margin = BAND_REACH if channel.passband else 0
        noise = self._noise_for(start - margin, start + count + margin) if channel.noisy else None
        iq = torch.from_numpy(self._input.read(first, last))
        out: Samples = channel(iq, noise, start=start, count=count, iq_start=first + self._slip).numpy()
        self._position += count
        # A clock that starts in step again reads from where one without error would.
        self._input.drop_before(min(self._input_range(1)[0], self._position - math.ceil(channel.delay)) - BLOCK)
        return out

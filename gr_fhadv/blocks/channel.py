"""The simulated channel, one sample out for each sample in."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.tags import BURST, Tag, bursts_in, tag
from gr_fhadv.compute import use_threads
from gr_fhadv.waveform.channel import BLOCK, Channel, ChannelStream


class _Impairing(Worker):
    def __init__(self, stream: ChannelStream, follow_tags: bool) -> None:
        Worker.__init__(self, "channel", np.complex64, np.complex64)
        self._stream, self._follow_tags = stream, follow_tags

    def starting(self) -> None:
        use_threads(1)

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        stream = self._stream
        for burst in bursts_in(tags) if self._follow_tags else []:
            if burst.power and burst.power != stream.channel.signal_power:
                stream.channel = replace(stream.channel, signal_power=burst.power)
        self.emit_tags([self._moved(each) for each in tags])
        self.emit(stream.process(items.copy()))

    def _moved(self, each: Tag) -> Tag:
        """Tags stay with their samples, and the signal's power follows the gain."""
        channel = self._stream.channel
        offset = round((each.offset + channel.delay) / (1 + channel.clock_ppm * 1e-6))
        if each.key == BURST and channel.gain_db and "signal_power" in (burst := each.python):
            return tag(offset, BURST, burst | {"signal_power": burst["signal_power"] * 10 ** (channel.gain_db / 10)})
        return each._replace(offset=offset)

    def finish(self) -> None:
        self.emit(self._stream.flush())


class channel(Block):
    """The settings are those of `gr_fhadv.waveform.Channel`: dB, Hz, radians, samples and ppm.

    signal_power: what the SNR refers to; None takes it from burst tags, and is 1 without them.
    """

    def __init__(
        self, snr_db: float = math.inf, signal_power: float | None = None, seed: int = 0, **settings: Any
    ) -> None:
        impairments = Channel(snr_db=snr_db, signal_power=1.0 if signal_power is None else signal_power, **settings)
        self._stream = ChannelStream(impairments, seed)
        self.latency = BLOCK / impairments.sample_rate
        Block.__init__(self, "channel", np.complex64, np.complex64)
        self.install(_Impairing(self._stream, signal_power is None))

    def set_snr_db(self, snr_db: float) -> None:
        self._stream.channel = replace(self._stream.channel, snr_db=snr_db)

    def set_offset_hz(self, offset_hz: float) -> None:
        self._stream.channel = replace(self._stream.channel, offset_hz=offset_hz)

"""GNU Radio's own channel model, so that an attack can be tried on a channel it was not optimised over."""

import cmath
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from gnuradio import blocks, channels, gr

from gr_fhadv.waveform.channel import Channel
from gr_fhadv.waveform.channel_stream import ChannelStream
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.stream import whole

_PADDING = 512  # the model drops its last samples


def _through_stock_model(samples: Samples, channel: Channel, seed: int) -> Samples:
    noise = math.sqrt(channel.signal_power) * 10 ** (-channel.snr_db / 20)
    offset, clock = channel.offset_hz / channel.sample_rate, 1 + channel.clock_ppm * 1e-6
    model = channels.channel_model(noise, offset, clock, [cmath.exp(1j * channel.phase)], seed)
    count = max(math.ceil(len(samples) / clock), len(samples))
    with tempfile.TemporaryDirectory() as folder:
        before, after = str(Path(folder, "before")), str(Path(folder, "after"))
        np.pad(samples, (0, math.ceil(count * clock) - len(samples) + _PADDING)).astype(np.complex64).tofile(before)
        flowgraph, sink = gr.top_block(), blocks.file_sink(8, after)
        flowgraph.connect(blocks.file_source(8, before), model, sink)
        flowgraph.run()
        sink.close()
        sink.do_update()  # only this really closes the file
        return np.fromfile(after, np.complex64)[:count]


def gnuradio_channel(samples: Samples, channel: Channel, seed: int) -> Samples:
    """As `ChannelStream`, but GNU Radio applies the clock error, carrier offset, phase and white noise.

    What its model lacks is ours: the amplifier, multipath and delay before it, and all the rest after it.
    """
    plain = Channel(signal_power=channel.signal_power, sample_rate=channel.sample_rate)
    early = ("saturation_db", "echoes", "paths", "delay")
    stock = ("clock_ppm", "offset_hz", "phase", "snr_db")
    before = replace(plain, **{name: getattr(channel, name) for name in early})
    after = replace(channel, **{name: getattr(plain, name) for name in early + stock})
    samples = _through_stock_model(whole(ChannelStream(before), samples), channel, seed)
    return whole(ChannelStream(after, seed), samples)

"""GNU Radio's own channel model, so that an attack can be tried on a channel it was not optimised over."""

import cmath
import math
import tempfile

import numpy as np
from gnuradio import blocks, channels, gr

from gr_fhadv.waveform.channel import Channel
from gr_fhadv.waveform.modulation import Samples

_PADDING = 512  # the model drops its last samples


def gnuradio_channel(samples: Samples, channel: Channel, seed: int) -> Samples:
    """Applies the SNR, phase, carrier offset and clock error of `channel`."""
    noise = math.sqrt(channel.signal_power) * 10 ** (-channel.snr_db / 20)
    offset, clock = channel.offset_hz / channel.sample_rate, 1 + channel.clock_ppm * 1e-6
    model = channels.channel_model(noise, offset, clock, [cmath.exp(1j * channel.phase)], seed)
    with tempfile.NamedTemporaryFile() as before, tempfile.NamedTemporaryFile() as after:
        np.pad(samples, (0, _PADDING)).astype(np.complex64).tofile(before.name)
        flowgraph, sink = gr.top_block(), blocks.file_sink(8, after.name)
        flowgraph.connect(blocks.file_source(8, before.name), model, sink)
        flowgraph.run()
        sink.close()
        sink.do_update()  # only this really closes the file
        return np.fromfile(after.name, np.complex64)[: len(samples)]

"""From the transmitter's bursts to a tagged stream."""

from gr_fhadv.blocks.support.base import Worker
from gr_fhadv.blocks.support.tags import END_OF_BURST, HOP, burst_tags, tag
from gr_fhadv.waveform.transmitter import Transmitter

PACKET_LENGTH = "packet_len"  # the usual key of GNU Radio's tagged streams


def send_some(worker: Worker, transmitter: Transmitter, most: int) -> bool:
    """Emit up to `most` samples of one burst or gap; False at the transmitter's limit."""
    samples, sent = transmitter.read_some(most)
    if sent:
        burst, hop_samples = sent.burst, transmitter.plan.hop_samples(sent.burst.label)
        starts = range(burst.start, burst.stop, hop_samples)
        hops = [tag(start, HOP, channel) for start, channel in zip(starts, sent.channels.tolist(), strict=False)]
        worker.emit_tags(burst_tags(burst) + hops)
        if sent.packet_stop:
            worker.emit_tags([tag(sent.packet_stop - 1, END_OF_BURST, True)])
    worker.emit(samples)
    return len(samples) > 0

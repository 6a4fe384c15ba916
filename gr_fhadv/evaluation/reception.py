"""The friendly receiver on a recording."""

from collections.abc import Iterator
from dataclasses import replace

from gr_fhadv.errors import require
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.tuning import Tuned, tune
from gr_fhadv.waveform.burst import DEFAULT_KEY, LEAD_SYMBOLS
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.receiver import Packet, Receiver


def packets_in(stretch: Tuned, plan: HopPlan, key: str) -> Iterator[Packet]:
    """Positions count from the stretch's start, at the plan's rate."""
    return (packet for packets in stretch.through(Receiver(plan, key)) for packet in packets)


def receive_recording(
    recording: Recording, plan: HopPlan | None = None, key: str = DEFAULT_KEY, origin: float | None = None
) -> Iterator[Packet]:
    """Packets with positions in the recording's own samples. Annotations play no part."""
    plan = plan or recording.plan or HopPlan()
    stretches = tune(recording, plan, plan.sample_rate, origin)
    require(
        max(stretch.count for stretch in stretches) >= LEAD_SYMBOLS * plan.symbol_samples,
        f"{recording.name} is shorter than a burst's preamble and header ({LEAD_SYMBOLS / plan.symbol_rate:g} s)",
    )
    for stretch in stretches:
        for packet in packets_in(stretch, plan, key):
            start, count = stretch.in_file(packet.sample_start, packet.sample_count)
            yield replace(packet, sample_start=start, sample_count=count)

"""The friendly receiver's BER on a cable, the packets that it delivers in rooms, and its speed and the room's."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
from gnuradio import blocks, channels, gr
from scipy.special import erfcinv

from benchmarks.common import RATE, SEED, row
from gr_fhadv import load_model
from gr_fhadv.attacks import stream_attack
from gr_fhadv.compute import use_threads
from gr_fhadv.runtime.stock_channel import gnuradio_channel
from gr_fhadv.waveform import Channel, ChannelStream, HopPlan, Receiver, SignalClass, Transmitter, draw_room
from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.packets import LinkTally
from gr_fhadv.waveform.room import rayleigh_paths
from gr_fhadv.waveform.stream import whole

EBN0_DB, RUNS = 7.0, 10
ROOMS, DIFFERENT_BURSTS = 160, 16
# The paper's bands as a radio at 4 MS/s sees them, which takes a third of the time.
RADIO = HopPlan(4e6, classes=tuple(SignalClass(r, band) for r in (500, 1000) for band in ((-1.6e6, 0), (0, 1.6e6))))
Air = Callable[[Samples, Channel, np.random.Generator], Samples]


def cable() -> None:
    plan, rng, packets = HopPlan(), np.random.default_rng(SEED), []
    for run in range(RUNS):
        sign, key = (-1) ** run, f"run {run}"
        transmitter = Transmitter(-1, key=key, seed=SEED, payload_bytes=255, patterns=4 * (run % 4 > 1))
        samples = np.pad(transmitter.read(4 * transmitter.period)[0], (rng.integers(99_999), 9999))
        channel = Channel(snr_db=plan.snr_db(EBN0_DB), clock_ppm=20 * sign, offset_hz=48e3 * sign, phase=run)
        receiver = Receiver(key=key)
        packets += receiver.process(gnuradio_channel(samples, channel, run + 1)) + receiver.flush()
    tally = LinkTally().add(packets)
    loss_db = EBN0_DB - 20 * np.log10(erfcinv(2 * tally.ber))
    detail = f"BER {tally.ber:.1e} ({tally.bit_errors} of {tally.bits} bits), {tally.bursts} of {4 * RUNS} bursts"
    row(f"Cable, Eb/N0 {EBN0_DB:g} dB, 20 ppm, 48 kHz", f"{loss_db:.2f} dB from ideal", detail)


def own(samples: Samples, room: Channel, rng: np.random.Generator) -> Samples:
    return whole(ChannelStream(room, int(rng.integers(1 << 31))), samples)


def hall(samples: Samples, room: Channel, rng: np.random.Generator) -> Samples:
    return own(samples, replace(room, paths=rayleigh_paths(rng.uniform(0.5e-6, 2e-6), rng)), rng)


def stock_fading(samples: Samples, room: Channel, rng: np.random.Generator) -> Samples:
    """Three Rayleigh paths over 500 ns that move at a walking pace, and whose total power fades too."""
    amplitudes = np.sqrt([0.6, 0.3, 0.1]).tolist()
    doppler, seed = 10 / RADIO.sample_rate, int(rng.integers(1 << 20))
    model = channels.selective_fading_model(8, doppler, False, 4, seed, [3.0, 3.9, 5.0], amplitudes, 8)
    flowgraph, sink = gr.top_block(), blocks.vector_sink_c()
    amplified = whole(ChannelStream(Channel(saturation_db=room.saturation_db)), samples)
    flowgraph.connect(blocks.vector_source_c(amplified.tolist()), model, sink)
    flowgraph.run()
    return own(np.array(sink.data(), np.complex64), replace(room, paths=(), saturation_db=math.inf), rng)


def in_rooms(name: str, air: Air = own, method: str = "", rooms: int = ROOMS, **settings: int) -> None:
    transmitter, sent, delivered = Transmitter(-1, seed=SEED, **settings), [], 0
    for _ in range(DIFFERENT_BURSTS):
        samples, bursts = transmitter.read(transmitter.period)
        if method:
            attack = stream_attack(load_model("compact"), method, psr_db=-10)
            samples = whole(attack, samples, [replace(bursts[0], start=0)])
        sent.append(whole(Converter(RATE, RADIO.sample_rate, -1.6e6), samples))
    for number, samples in enumerate(islice(cycle(sent), rooms)):
        rng, receiver = np.random.default_rng((SEED, number, 1)), Receiver(RADIO)
        room = draw_room((SEED, number), RADIO, snr_db=10 + 10 * math.log10(RATE / RADIO.sample_rate))
        heard = air(np.pad(samples, (rng.integers(40_000), 4000)), room, rng)
        delivered += any(p.crc_ok and not p.bit_errors for p in receiver.process(heard) + receiver.flush())
    row(name, f"{delivered / rooms:.1%} delivered", f"{delivered} of {rooms}")


def speed() -> None:
    use_threads(1)  # idle threads spin, and would count as CPU time
    transmitter, receiver = Transmitter(-1, seed=SEED), Receiver()
    spent = np.zeros(3)
    for number in range(40):
        began = time.process_time()
        samples = transmitter.read(transmitter.period)[0]
        sent = time.process_time()
        samples = whole(ChannelStream(draw_room((SEED, number)), number), samples)
        heard = time.process_time()
        receiver.process(samples)
        spent += np.diff([began, sent, heard, time.process_time()])
    for name, seconds in zip(("Transmitter", "The room", "Receiver in the room"), spent, strict=True):
        row(f"{name}, on one core", f"{transmitter.position / RATE / seconds:.1f}x real time")


def main() -> None:
    cable()
    in_rooms("Room, fresh hops")
    in_rooms("Room, 4 patterns", patterns=4)
    in_rooms("Room, generator at -10 dB", method="generator")
    in_rooms("Room, prepared at -10 dB", method="prepared", patterns=4)
    in_rooms("Room, 255-byte payloads", rooms=ROOMS // 4, payload_bytes=255)
    in_rooms("Room with 0.5 to 2 us of delay spread", hall, rooms=ROOMS // 2)
    in_rooms("Room with GNU Radio's selective fading", stock_fading, rooms=ROOMS // 4)
    speed()

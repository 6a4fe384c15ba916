"""Packets through the blocks, hop patterns, and what `receive` does about lost bursts."""

import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, pdu
from helpers import (
    FRESH,
    PLAN,
    ROOT,
    fhadv,
    fhadv_json,
    in_chunks,
    invoke,
    messages_from,
    refusal,
    signal,
    stream_through,
    vector_source,
    wait_until,
    write_pair,
)

from gr_fhadv import FhadvError, open_recording, runtime
from gr_fhadv import blocks as ours
from gr_fhadv.blocks.support.tags import from_pmt, to_pmt
from gr_fhadv.waveform import HopPlan, Receiver, SignalClass, Transmitter
from gr_fhadv.waveform.burst import BurstFormat
from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.packets import Reassembler

SMALL = HopPlan(8e5, 10e3, 8, (SignalClass(500, (0, 2e5)), SignalClass(1000, (0, 2e5))))  # 16 times fewer samples
PERIOD = Transmitter(plan=SMALL).period
PACKETS = [np.random.default_rng(size).bytes(size) for size in (20, 1, 32, 100, 255, 256, 700)]


def tagged_bytes(content, lengths):
    tags = [gr.tag_utils.python_to_tag((at, pmt.intern("packet_len"), pmt.to_pmt(n))) for at, n in lengths.items()]
    return blocks.vector_source_b(list(content), False, 1, tags)


def stored(store):
    return [from_pmt(store.get_message(number)) for number in range(store.num_messages())]


@contextmanager
def running(flowgraph):
    flowgraph.start()
    try:
        yield
    finally:
        flowgraph.stop()
        flowgraph.wait()


def test_a_tagged_stream_keeps_its_lengths_through_a_delay_in_two_runs():
    starts = np.cumsum([0, *map(len, PACKETS)]).tolist()
    lengths = dict(zip(starts, map(len, PACKETS), strict=False))
    flowgraph, source, sink = gr.top_block(), tagged_bytes(b"".join(PACKETS), lengths), blocks.vector_sink_b()
    air = ours.channel(0, delay=5000.5, clock_ppm=20, sample_rate=SMALL.sample_rate)
    flowgraph.connect(source, ours.fh_modulator(1, plan=SMALL), air, ours.fh_receiver(bytes_out=True, plan=SMALL), sink)
    for _ in range(2):
        runtime.run(flowgraph)
        assert bytes(sink.data()) == b"".join(PACKETS)
        first = sink.tags()[0].offset
        assert {tag.offset - first: pmt.to_long(tag.value) for tag in sink.tags()} == lengths
        source.rewind()
        sink.reset()


@pytest.mark.parametrize("as_stream", [False, True])
def test_each_lone_pdu_arrives_before_the_next_is_sent(as_stream):
    flowgraph, store, receiver = gr.top_block(), blocks.message_debug(), ours.fh_receiver(plan=SMALL)
    modulator = ours.fh_modulator(plan=SMALL, pdus=not as_stream, patterns=2)
    entry = pdu.pdu_to_tagged_stream(gr.types.byte_t, "packet_len") if as_stream else modulator.worker
    chain = modulator, ours.channel(0, delay=99, sample_rate=SMALL.sample_rate), receiver
    flowgraph.connect(*([entry] if as_stream else []), *chain)
    flowgraph.msg_connect(receiver, "packets", store, "store")
    with running(flowgraph):
        for number, packet in enumerate(PACKETS, 1):
            entry.to_basic_block()._post(pmt.intern("pdus"), pmt.cons(pmt.PMT_NIL, to_pmt(packet)))
            wait_until(lambda number=number: store.num_messages() == number)
    assert [(each["payload"], each["crc_ok"]) for each in stored(store)] == [(packet, True) for packet in PACKETS]


def test_a_pdu_modulator_airs_all_and_ends_when_its_sender_does():
    flowgraph, store = gr.top_block(), blocks.message_debug()
    first, second = ours.fh_receiver(plan=SMALL), ours.fh_receiver(plan=SMALL)
    modulator = ours.fh_modulator(plan=SMALL, pdus=True)
    flowgraph.connect(ours.fh_source(0, 3 * 0.054, payload=b"relay" * 16, plan=SMALL), first)
    flowgraph.msg_connect(first, "packets", modulator, "pdus")
    flowgraph.connect(modulator, second)
    flowgraph.msg_connect(second, "packets", store, "store")
    runtime.run(flowgraph)
    assert b"".join(each["payload"] for each in stored(store)) == b"relay" * 16


@pytest.mark.parametrize(
    ("lengths", "cause"), [({0: 9, 4: 5}, "5 bytes before the end"), ({0: "long"}, "whole number")]
)
def test_bad_length_tags_are_named(lengths, cause):
    with pytest.raises(FhadvError, match=cause):
        stream_through(tagged_bytes(bytes(9), lengths), ours.fh_modulator(plan=SMALL))


@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_long_packet_that_lacks_a_burst_is_never_whole(lost):
    transmitter, reassembler = Transmitter(plan=SMALL), Reassembler()
    for packet in (PACKETS[-1], b"next"):
        transmitter.send_packet(packet)
    bursts = in_chunks(Receiver(SMALL), np.concatenate([transmitter.read_some(1 << 20)[0] for _ in range(4)]))
    del bursts[lost]
    assert [packet.payload for packet in reassembler.process(bursts) if packet.crc_ok] == [b"next"]


class Stalling(gr.sync_block):
    """Gives these samples and then nothing, as a stock ZMQ source does when its sender has gone."""

    def __init__(self, samples):
        gr.sync_block.__init__(self, "stalling", None, [samples.dtype.type])
        self.samples = samples

    def work(self, input_items, output_items):
        count = min(len(self.samples), len(output_items[0]))
        output_items[0][:count], self.samples = self.samples[:count], self.samples[count:]
        time.sleep(0.01)
        return count


@pytest.mark.parametrize("rate", [8e5, 5e5])
def test_the_last_burst_arrives_from_a_stream_that_just_stops(rate):
    samples = in_chunks(Converter(8e5, rate), np.pad(signal(0, PERIOD, plan=SMALL)[0], (9000, 0)))
    flowgraph, source, receiver = (
        gr.top_block(),
        Stalling(samples[:-16]),
        ours.fh_receiver(sample_rate=rate, plan=SMALL),
    )
    flowgraph.connect(source, ours.channel(10, delay=5000, sample_rate=rate), receiver)
    with running(flowgraph):
        wait_until(lambda: receiver.tally.crc_ok == 1)
        source.samples = samples[-16:]
        wait_until(lambda: not len(source.samples))
        source.samples = samples
        wait_until(lambda: receiver.tally.crc_ok >= 2)
    assert (receiver.tally.bursts, receiver.tally.ber) == (2, 0)


def test_a_few_untagged_bytes_leave_when_the_input_pauses():
    flowgraph, source, receiver = gr.top_block(), Stalling(np.arange(5, dtype=np.uint8)), ours.fh_receiver(plan=SMALL)
    flowgraph.connect(source, ours.fh_modulator(plan=SMALL), receiver)
    with running(flowgraph):
        wait_until(lambda: receiver.tally.crc_ok == 1)


def test_source_and_room_repeat_themselves_in_a_second_run():
    source, room = ours.fh_source(-1, 0.1, plan=SMALL, patterns=3), ours.channel(room=True, plan=SMALL)
    flowgraph, sink, runs = gr.top_block(), blocks.vector_sink_c(), []
    flowgraph.connect(source, room, sink)
    for _ in range(2):
        runtime.run(flowgraph)
        runs.append(sink.data())
        sink.reset()
    assert len(runs[0]) >= 80_000
    assert runs[0] == runs[1]


def test_patterns_recur_while_the_data_varies_and_the_receiver_is_told():
    transmitter = Transmitter(-1, plan=SMALL, seed=1, patterns=3, payload=bytes(32))
    samples, sent = zip(*(transmitter.read_some(PERIOD) for _ in range(8)), strict=True)
    assert [each.burst.pattern for each in sent] == [1, 1, 2, 2, 0, 0, 1, 1]
    assert len({each.channels.tobytes() for each in sent}) == 6
    assert np.array_equal(sent[0].channels, sent[6].channels)
    assert np.mean(np.abs(samples[0] - samples[6])[-PERIOD // 2 :] ** 2) > 1
    packets = in_chunks(Receiver(SMALL), np.concatenate(samples))
    assert [(p.pattern, p.nonce, p.crc_ok) for p in packets] == [(s.burst.pattern, s.burst.nonce, True) for s in sent]


def test_a_pattern_is_its_own_prefix_and_never_stays_on_a_channel():
    for burst_format, label in ((BurstFormat(PLAN), 2), (BurstFormat(SMALL), 0)):
        for pattern in range(256):
            channels = burst_format.pattern_channels(label, pattern, 232)
            assert np.all(np.diff(channels) != 0)
            assert np.array_equal(channels[:28], burst_format.pattern_channels(label, pattern, 28))
    assert BurstFormat(PLAN).pattern_channels(2, 3, 30)[22:].tolist() == [59, 40, 12, 61, 52, 18, 36, 55]


def test_a_recording_of_the_first_release_is_received_and_made_again():
    path = ROOT / "tests" / "data" / "bursts-version-1"
    assert [(p["label"], bytes.fromhex(p["payload"]), p["pattern"]) for p in fhadv_json("receive", path)] == [
        (0, b"first release", None),
        (1, b"first release", None),
    ]
    old = open_recording(path).read()
    new = Transmitter(-1, plan=SMALL, payload=b"first release").read(len(old))[0]
    assert abs(np.vdot(old, new)) > 0.999 * np.linalg.norm(old) * np.linalg.norm(new)


@pytest.mark.parametrize(("origin", "labels"), [(-0.8e6, [0, 2]), (-2.4e6, [1, 3])])
def test_a_capture_of_one_band_gives_that_bands_packets(origin, labels):
    samples = signal(-1, 4 * 358_400, -10, payload_bytes=1)[0]
    narrow = in_chunks(Converter(12.8e6, 2.4e6, origin), samples)
    write_pair("x", narrow, {"core:sample_rate": 2.4e6})
    packets = fhadv_json("receive", "x", "--origin", origin)
    assert [(packet["label"], packet["crc_ok"]) for packet in packets] == [(label, True) for label in labels]
    receiver = ours.fh_receiver(sample_rate=2.4e6, origin=origin)
    assert [packet["label"] for packet in messages_from(vector_source(narrow), receiver, port="packets")] == labels
    assert "--origin -2.4e+06 if 1.6 to 3.2 MHz" in refusal("receive", "x")


def send_file():
    classes = "".join(f"[[classes]]\nhop_rate = {rate}\nband = [0, 2e5]\n" for rate in (500, 1000))
    Path("plan.toml").write_text(f"sample_rate = 8e5\nchannels = 8\n{classes}")
    Path("sent").write_bytes(content := np.random.default_rng(FRESH).bytes(128))
    fhadv("generate", "x", "--class", 0, "--plan", "plan.toml", "--payload", "sent", "--bursts", 4)
    return content, np.memmap("x.sigmf-data", np.complex64)


@pytest.mark.parametrize(
    ("first", "stop", "cause"),
    [(0, 1, "before burst 1"), (1, 2, "followed by burst 2"), (2.6, 2.8, "2 fails its CRC"), (3, 4, "3 is annotated")],
)
def test_receive_never_splices_a_payload_around_a_loss(first, stop, cause):
    content, samples = send_file()
    samples[round(first * PERIOD) : round(stop * PERIOD)] = 0
    Path("out").write_text("kept")
    result = invoke("receive", "x", "--payload", "out", "--force")
    assert (result.exit_code, Path("out").read_text()) == (1, "kept")
    assert cause in result.output
    assert invoke("receive", "x", "--payload", "rest", "--partial").exit_code == 1
    assert Path("rest").read_bytes() == content[: 32 * int(first)] + content[32 * int(first) + 32 :]


def test_receive_writes_a_whole_payload_and_guards_its_inputs():
    content, _ = send_file()
    fhadv("receive", "x", "--payload", "out")
    assert Path("out").read_bytes() == content
    assert "is the input" in refusal("receive", "x", "--plan", "plan.toml", "--payload", "no/../plan.toml", "--force")
    Path("other.toml").write_text(Path("plan.toml").read_text().replace("= 8\n", "= 4\n"))
    assert "channels 4 against 8" in refusal("receive", "x", "--plan", "other.toml")

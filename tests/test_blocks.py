import time

import numpy as np
import pmt
import pytest
import torch
import zmq
from gnuradio import blocks, gr
from helpers import (
    FRESH,
    WINDOW,
    RadioMLNet,
    fhadv,
    fhadv_json,
    finish,
    in_chunks,
    messages_from,
    signal,
    start_python,
    stream_through,
    valid_metadata,
    vector_source,
    write_pair,
)
from hypothesis import given
from hypothesis import strategies as st

import gr_fhadv
from gr_fhadv import FhadvError, runtime
from gr_fhadv import blocks as ours
from gr_fhadv.attacks import stream_attack
from gr_fhadv.blocks.support.tags import burst_tags
from gr_fhadv.models import StreamClassifier
from gr_fhadv.runtime.processes import reserved_ports
from gr_fhadv.waveform import Channel, ChannelStream

LENGTHS = st.sampled_from([1, 2, WINDOW - 1, WINDOW, WINDOW + 1]) | st.integers(1, 5 * WINDOW)
CHUNKS = st.sampled_from([997, 8191, None])
PLACES = st.lists(st.floats(0, 1), max_size=3)


def marks(count, places):
    return sorted((round(place * (count - 1)), "mark", number) for number, place in enumerate([0, *places, 1]))


def test_source_gives_the_librarys_samples_with_tags():
    samples, tags = stream_through(ours.fh_source(-1, seconds=0.07, gap=0.002, seed=FRESH))
    wanted, bursts = signal(-1, 896_000, gap=0.002)
    assert np.array_equal(samples, wanted)
    assert [(offset, value) for offset, key, value in tags if key == "fhadv_class"] == [(0, 0), (716_800, 1)]
    assert [value["count"] for _, key, value in tags if key == "fhadv_burst"] == [burst.count for burst in bursts]
    assert [offset for offset, key, _ in tags if key == "fhadv_hop"][:3] == [0, 25600, 51200]


@pytest.mark.parametrize("method", ["fgsm", "generator"])
@given(LENGTHS, CHUNKS, PLACES)
def test_attacker_equals_the_library_with_exactly_the_inputs_length_and_tags(method, compact, count, chunk, places):
    samples, bursts = signal(3, count)
    source = vector_source(samples, [*burst_tags(bursts[0]), *marks(count, places)])
    out, tags = stream_through(source, ours.attacker(compact, method, threads=1), chunk=chunk)
    assert np.array_equal(out, in_chunks(stream_attack(compact, method), samples, bursts=bursts))
    assert sorted(each for each in tags if each[1] == "mark") == marks(count, places)
    assert len(tags) == len(places) + 4


@given(LENGTHS, CHUNKS, PLACES)
def test_channel_equals_the_library(count, chunk, places):
    samples = signal(1, count)[0]
    block = ours.channel(3, seed=4, offset_hz=2e3, echoes=((5, 0.2),))
    out, tags = stream_through(vector_source(samples, marks(count, places)), block, chunk=chunk)
    assert np.array_equal(out, in_chunks(ChannelStream(Channel(((5, 0.2),), offset_hz=2e3, snr_db=3), 4), samples))
    assert sorted(tags) == marks(count, places)


def test_channel_takes_the_signals_power_from_its_tags():
    out, tags = stream_through(ours.fh_source(seconds=0.01, amplitude=0.1), ours.channel(0, gain_db=20))
    assert np.mean(np.abs(out) ** 2) == pytest.approx(2, rel=0.03)
    assert tags[0][2]["signal_power"] == pytest.approx(1)


@pytest.mark.parametrize("own_model", [False, True])
@given(LENGTHS, CHUNKS)
def test_classifier_equals_the_library(own_model, compact, count, chunk):
    model = gr_fhadv.as_model(RadioMLNet()) if own_model else compact
    samples = signal(2, count // 3 + 1 if own_model else count, 5)[0]
    got = messages_from(vector_source(samples), ours.classifier(model), port="verdicts", chunk=chunk)
    wanted = in_chunks(StreamClassifier(model), samples)
    assert [(v["sample_start"], v["sample_count"], v["label"]) for v in got] == [
        (v.sample_start, v.sample_count, v.label) for v in wanted
    ]
    assert np.allclose([v["probabilities"] for v in got], [v.probabilities for v in wanted], atol=1e-4)


def test_classifier_starts_afresh_at_a_gap_and_says_null_for_silence():
    samples = np.concatenate([signal(0, 100_000)[0], signal(3, WINDOW)[0], np.zeros(WINDOW, np.complex64)])
    got = messages_from(
        vector_source(samples, [(100_000, "fhadv_gap", {"lost": 5})]), ours.classifier(), port="verdicts"
    )
    assert [(v["sample_start"], v["label"]) for v in got] == [(0, 0), (100_000, 3), (165_536, None)]


def test_classifier_takes_a_carrier_offset():
    samples = in_chunks(ChannelStream(Channel(offset_hz=1.6e6)), signal(0, 2 * WINDOW)[0])
    block = ours.classifier()
    block.worker.to_basic_block()._post(pmt.intern("offset"), pmt.to_pmt({"offset_hz": 1.6e6}))
    assert [v["label"] for v in messages_from(vector_source(samples), block, port="verdicts")] == [0, 0]


def test_bytes_go_in_and_come_out():
    text, flowgraph, sink = bytes(range(75)), gr.top_block(), blocks.vector_sink_b()
    chain = ours.fh_modulator(2), ours.channel(-10, offset_hz=3e4), ours.fh_receiver(bytes_out=True)
    flowgraph.connect(blocks.vector_source_b(list(text)), *chain, sink)
    runtime.run(flowgraph)
    assert bytes(sink.data()) == text


def test_replay_at_another_rate_gives_the_commands_results():
    fhadv("generate", "x", "--class", 3, "--bursts", 1, "--snr", 0, "--rate", 4e6, "--origin", -1.6e6)
    verdicts = messages_from(ours.sigmf_source("x"), ours.classifier(), port="verdicts")
    assert [(v["sample_start"], v["label"]) for v in verdicts] == [
        (v["sample_start"], 3) for v in fhadv_json("classify", "x")
    ]
    (packet,) = messages_from(ours.sigmf_source("x"), ours.fh_receiver(), port="packets")
    assert packet | {"payload": packet["payload"].hex()} == fhadv_json("receive", "x")[0]
    fhadv("attack", "x", "y", "--method", "generator")
    out, _ = stream_through(ours.sigmf_source("x"), ours.attacker(method="generator"))
    assert np.allclose(out, gr_fhadv.open_recording("y").read(), atol=1e-5)


def test_captures_annotations_and_verdicts_survive_replay_and_recording():
    samples = signal(1, 3 * WINDOW)[0]
    captures = [
        {"core:sample_start": 0, "core:frequency": 1e9, "core:datetime": "2024-05-06T07:08:09.250000Z"},
        {"core:sample_start": 70_000, "core:frequency": 2e9, "core:global_index": 70_500},
    ]
    note = {"core:sample_start": 9, "core:sample_count": 4, "core:label": "<mine>", "lab:list": [1, None]}
    write_pair("x", samples, captures=captures, annotations=[note, {"core:sample_start": 70_000, "fhadv:class": 1}])
    flowgraph, source, sink = gr.top_block(), ours.sigmf_source("x"), ours.sigmf_sink("y")
    attack, listener = ours.attacker(enabled=False), ours.classifier()
    flowgraph.connect(source, attack, sink)
    flowgraph.connect(attack, listener)
    flowgraph.msg_connect(listener, "verdicts", sink, "verdicts")
    flowgraph.msg_connect(attack, "attack", sink, "metadata")
    runtime.run(flowgraph)
    metadata, copy = valid_metadata("y"), gr_fhadv.open_recording("y")
    assert np.array_equal(copy.read(), samples)
    assert all(wanted.items() <= got.items() for wanted, got in zip(captures, metadata["captures"], strict=True))
    assert note in metadata["annotations"]
    assert copy.bursts == gr_fhadv.open_recording("x").bursts
    assert [a["core:sample_start"] for a in metadata["annotations"] if "fhadv:predicted_class" in a] == [0, 70_000]
    assert "fhadv:attack" not in metadata["global"]  # the attack was off


def test_a_sink_never_replaces_what_is_being_replayed():
    write_pair("x", signal(count=99)[0])
    with pytest.raises(FhadvError, match="--force"):
        ours.sigmf_sink("x")
    flowgraph, sink = gr.top_block(), ours.sigmf_sink("x", force=True)
    flowgraph.connect(ours.sigmf_source("x"), sink)
    with pytest.raises(FhadvError, match="is the input"):
        runtime.run(flowgraph)
    assert gr_fhadv.open_recording("x").count == 99


def test_verdicts_reach_plain_pyzmq_and_the_attack_can_be_switched_live():
    with reserved_ports(1) as (port,), zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        flowgraph, source, attack = gr.top_block(), ours.fh_source(0), ours.attacker(method="generator", enabled=False)
        listener, publisher = ours.classifier(), ours.json_sink(port)
        flowgraph.connect(source, attack, listener)
        flowgraph.msg_connect(listener, "verdicts", publisher, "in")
        subscriber.rcvtimeo = 30_000
        subscriber.subscribe("")
        subscriber.connect(f"tcp://127.0.0.1:{port}")
        flowgraph.start()
        try:
            assert subscriber.recv_json()["label"] == 0
            source.set_signal_class(1)
            assert any(subscriber.recv_json()["label"] == 1 for _ in range(20_000))
            attack.set_enabled(True)
            assert any(subscriber.recv_json()["label"] == 3 for _ in range(20_000))
        finally:
            flowgraph.stop()
            flowgraph.wait()


class Sluggish(torch.nn.Module):
    window = WINDOW

    def forward(self, iq):
        time.sleep(0.03 * len(iq))
        return torch.stack([iq.real.mean(1), iq.imag.mean(1)], 1)


@pytest.mark.parametrize("live", [True, False])
def test_only_a_live_block_skips_and_it_counts_and_says_so(live, capfd):
    block = ours.classifier(Sluggish(), live=live)
    verdicts = messages_from(ours.fh_source(seconds=32 * WINDOW / 12.8e6), block, port="verdicts")
    assert (block.skipped > 0, "slower than real time" in capfd.readouterr().err) == (live, live)
    assert len(verdicts) <= 32 - block.skipped // WINDOW
    assert live or len(verdicts) == 32


def test_what_a_live_attacker_skips_goes_out_whole_and_is_scored_apart():
    flowgraph, attack = gr.top_block(), ours.attacker(Sluggish(), "fgsm", live=True)
    flowgraph.connect(ours.fh_source(seconds=0.27), attack, ours.sigmf_sink("x"))
    runtime.run(flowgraph)
    recording = gr_fhadv.open_recording("x")
    spans = [entry for entry in recording.annotations if entry.get("fhadv:attack_skipped")]
    assert (recording.count, sum(entry["core:sample_count"] for entry in spans)) == (3_456_000, attack.skipped)
    assert "skipped" in [row["condition"] for row in fhadv_json("score", "x", "--sent", "x")]


BROKEN = """
    import sys, torch
    from gnuradio import blocks, gr
    from gr_fhadv import blocks as fhadv

    class Broken(torch.nn.Module):
        window, calls = 65536, 0
        def forward(self, iq):
            self.calls += 1
            if self.calls > 3:
                raise RuntimeError("the model\\nbroke")
            return torch.stack([iq.real.mean(1), iq.imag.mean(1)], 1)

    flowgraph, source = gr.top_block(), fhadv.fh_source()
    flowgraph.connect(source, fhadv.classifier(Broken()))
    flowgraph.connect(source, fhadv.sigmf_sink("x"))
    flowgraph.connect(blocks.null_source(8), blocks.throttle(8, 1e4), blocks.null_sink(8))
    flowgraph.run()
"""


def test_an_error_in_a_block_ends_any_flowgraph_with_one_line():
    status, _, errors = finish(start_python(BROKEN))
    assert (status, errors) == (1, "fhadv: error: classifier: RuntimeError: the model broke\n")
    assert valid_metadata("x")["annotations"]


@pytest.mark.parametrize("kind", ["sdr_sink", "sdr_source"])
@pytest.mark.parametrize("named", [{}, {"device": "driver=none"}, {"frequency": 2.4e9}])
def test_no_radio_is_touched_until_device_and_frequency_are_named(kind, named):
    with pytest.raises(FhadvError, match="until you name a device"):
        getattr(ours, kind)(**named)

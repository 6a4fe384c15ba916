"""Which tags break a stream, what overrules them, and what a recording keeps of them."""

import numpy as np
import pmt
import pytest
from gnuradio import blocks, filter, gr
from helpers import WINDOW, fhadv, messages_from, signal, valid_metadata, vector_source

from gr_fhadv import blocks as ours
from gr_fhadv import open_recording, runtime
from gr_fhadv.evaluation.watch import Watch
from gr_fhadv.models.verdict import Verdict
from gr_fhadv.waveform.stream import Burst

RATE, EVERY = 12.8e6, 50_000
NEW_YEAR_2024 = 1_704_067_200


def clock(offset, epoch=0, lost=0):
    return offset, "rx_time", pmt.make_tuple(pmt.from_uint64(epoch), pmt.from_double((offset + lost) / RATE))


def record_and_classify(*chain, **settings):
    """The verdicts' places and classes, and the recording."""
    flowgraph, listener, store = gr.top_block(), ours.classifier(**settings), blocks.message_debug()
    flowgraph.connect(*chain, listener)
    flowgraph.connect(chain[-1], ours.sigmf_sink("out", **settings))
    flowgraph.msg_connect(listener, "verdicts", store, "store")
    runtime.run(flowgraph)
    verdicts = [pmt.to_python(store.get_message(number)) for number in range(store.num_messages())]
    valid_metadata("out")
    return [(verdict["sample_start"], verdict["label"]) for verdict in verdicts], open_recording("out")


@pytest.mark.parametrize("first", [0, EVERY])
def test_a_tag_that_shows_no_change_is_no_break(first):
    tags = []
    for offset in range(first, 3 * WINDOW, EVERY):
        tags += [(offset, "rx_freq", 2.4e9), (offset, "rx_rate", RATE), clock(offset, NEW_YEAR_2024)]
    verdicts, recording = record_and_classify(vector_source(signal(1, 3 * WINDOW)[0], tags))
    assert verdicts == [(0, 1), (WINDOW, 1), (2 * WINDOW, 1)]
    assert [stretch.frequency for stretch in recording.stretches] == [2.4e9]
    assert recording.captures[-1]["core:datetime"].startswith("2024-01-01T00:00:00.00")


def test_a_devices_clock_gives_a_counted_gap_but_no_date():
    tags = [clock(0, 77), clock(EVERY, 77, lost=1234), (120_000, "fhadv_gap", {"lost": 0, "restarted": True})]
    tags += [(offset, "fhadv_radio", {"device": "B200", "gain_db": gain}) for offset, gain in [(0, 9.0), (60_000, 3.0)]]
    verdicts, recording = record_and_classify(vector_source(signal(1, 3 * WINDOW)[0], tags))
    assert verdicts == [(EVERY, 1), (120_000, 1)]
    assert [stretch.start for stretch in recording.stretches] == [0, EVERY, 120_000]
    keys = ("core:sample_start", "core:global_index", "fhadv:break", "core:datetime")
    assert [(*map(each.get, keys), each["fhadv:radio"]["gain_db"]) for each in recording.captures] == [
        (0, None, None, None, 9),
        (EVERY, EVERY + 1234, None, None, 9),
        (60_000, 61_234, None, None, 3),
        (120_000, None, True, None, 3),
    ]
    assert recording.fields["core:hw"] == "B200"


def test_a_parameter_overrules_a_tag_that_a_stock_decimator_left_stale(capfd):
    fhadv("generate", "x", "--class", 0, "--bursts", 1, "--snr", 10)
    halver = filter.fir_filter_ccf(2, filter.firdes.low_pass(1, RATE, 2.6e6, 1e6))
    verdicts, recording = record_and_classify(ours.sigmf_source("x"), halver, sample_rate=RATE / 2)
    assert {label for _, label in verdicts} == {0}
    assert recording.sample_rate == RATE / 2
    assert recording.bursts[0].count == open_recording("x").bursts[0].count // 2
    assert capfd.readouterr().err.count("sample_rate is 6400000, but the stream's rx_rate tag says 12800000") == 2


@pytest.mark.parametrize(("origin", "shift", "choice"), [(4e5, 2e6, "using 400000"), (0, 0, "following the tag")])
def test_an_origin_other_than_0_overrules_a_tag_that_a_stock_mixer_left_stale(origin, shift, choice, capfd):
    fhadv("generate", "x", "--class", 0, "--seconds", 0.011, "--origin", -1.6e6)
    mixer = blocks.rotator_cc(2 * np.pi * shift / RATE)
    verdicts = messages_from(ours.sigmf_source("x"), mixer, ours.classifier(origin=origin), port="verdicts")
    assert [verdict["label"] for verdict in verdicts] == [0, 0]
    assert f"but the stream's fhadv_origin tag says -1600000; {choice}" in capfd.readouterr().err


def test_the_display_scores_verdicts_and_counts_lost_packets():
    watch = Watch(detail=0.1, history=1)
    watch.hear(np.ones(1000, np.complex64), [Burst(start, 200, 1) for start in range(0, 1000, 200)], 1000, 0)
    for start, label in [(0, 1), (100, 0), (150, 0), (200, None), (900, 0)]:
        watch.add_verdict(Verdict(start, 100, label, [0.5, 0.5]))
    watch.add_packet(1, 200, 1, crc_ok=True)
    watch.add_packet(601, 200, 1, crc_ok=False)
    moment = watch.moment()
    assert (moment.share_wrong, moment.share_right, len(moment.samples)) == (0.5, 0.25, 100)
    assert [packet.outcome for packet in moment.packets] == ["delivered", "lost", "lost", "damaged"]

"""Our blocks beside stock ones under lock and unlock, stop and start, second runs, and several message senders."""

import gc
import json
import time
from pathlib import Path

import numpy as np
import pmt
from gnuradio import blocks, gr
from helpers import WINDOW, messages_from, signal, stream_through, valid_metadata, vector_source, wait_until
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from gr_fhadv import blocks as ours
from gr_fhadv import open_recording, runtime
from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.tags import from_pmt, tag, to_pmt

STOCK_BUFFER = 8192  # complex samples; a restart may drop this many from each connection
LENGTH, MARK_EVERY = 1_500_000, 10_007


class _Counting(Worker):
    def __init__(self):
        Worker.__init__(self, "counter", gives=np.complex64)
        self.reset()

    def reset(self):
        self.count = 0

    def make(self, room):
        numbers = np.arange(self.count, min(self.count + room, LENGTH))
        self.emit_tags([tag(number, "mark", number) for number in numbers[numbers % MARK_EVERY == 0].tolist()])
        self.emit(numbers.astype(np.complex64))
        self.count += len(numbers)
        return self.count < LENGTH


class _Holding(Worker):
    """Holds samples back, as an attacker does."""

    def __init__(self):
        Worker.__init__(self, "holder", np.complex64, np.complex64)
        self.reset()

    def reset(self):
        self.held = np.zeros(0, np.complex64)

    def take(self, items, start, tags):
        self.emit_tags(tags)
        joined = np.concatenate([self.held, items])
        self.emit(joined[:-50_000])
        self.held = joined[-50_000:]

    def finish(self):
        self.emit(self.held)


def block_of(worker, takes=None):
    block = Block(worker.title, takes, np.complex64)
    block.install(worker)
    return block


class Tap(gr.sync_block):
    """A sink that takes only as much as it is allowed, so that a test decides how full the buffers are."""

    def __init__(self):
        gr.sync_block.__init__(self, "tap", [np.complex64], None)
        self.allowed, self.ended = 0, False
        self.clear()

    def clear(self):
        self.parts, self.tags, self.count = [], [], 0

    def work(self, input_items, output_items):
        count = min(len(input_items[0]), self.allowed - self.count)
        if count <= 0:
            time.sleep(0.002)
            return 0
        first = self.nitems_read(0)
        found = self.get_tags_in_window(0, 0, count)
        self.tags += [(self.count + t.offset - first, str(t.key), from_pmt(t.value)) for t in found]
        self.parts.append(input_items[0][:count].real.astype(int))
        self.count += count
        return count

    def stop(self):
        self.ended = self.detail().done()
        return True


PASSING = {
    "holder": lambda: block_of(_Holding(), np.complex64),
    "stock": lambda: blocks.copy(8),
    "channel": lambda: ours.channel(),
    "attacker": lambda: ours.attacker(method="noise", enabled=False),
}


class Restarts(RuleBasedStateMachine):
    """Whatever chain of stock blocks and ours carries a count, the stock chain's promises must hold for it."""

    @initialize(our_source=st.booleans(), between=st.lists(st.sampled_from(list(PASSING)), min_size=1, max_size=2))
    def build(self, our_source, between):
        # The stock source gets no tags: with them it would have a buffer of its whole length.
        self.source = block_of(_Counting()) if our_source else vector_source(np.arange(LENGTH, dtype=np.complex64))
        self.between = [PASSING[kind]() for kind in between]
        self.tap = Tap()
        self.connect_anew()
        self.begin()

    def connect_anew(self):
        self.flowgraph = gr.top_block()
        self.flowgraph.connect(self.source, *self.between, self.tap)

    def begin(self):
        self.tap.clear()
        self.tap.allowed, self.tap.ended, self.restarts = 0, False, 0
        self.flowgraph.start()
        self.pass_on(1)

    def pass_on(self, count):
        self.tap.allowed += count
        wait_until(lambda: self.tap.count == self.tap.allowed or self.tap.ended)

    @rule(count=st.sampled_from([1, 5000, 70_000, 300_000]))
    def flow(self, count):
        self.pass_on(count)

    @precondition(lambda self: self.tap.count < LENGTH - 100_000)
    @rule(by_lock=st.booleans())
    def restart(self, by_lock):
        if by_lock:
            self.flowgraph.lock()
            self.flowgraph.unlock()
        else:
            self.flowgraph.stop()
            self.flowgraph.wait()
            self.flowgraph.start()
        self.restarts += 1
        self.pass_on(3 * STOCK_BUFFER)

    @rule(new_flowgraph=st.booleans())
    def end_and_run_again(self, new_flowgraph):
        self.pass_on(LENGTH)
        self.flowgraph.wait()
        self.flowgraph.stop()
        self.promises_hold()
        assert self.tap.parts[-1][-1] == LENGTH - 1
        getattr(self.source, "rewind", lambda: None)()
        if new_flowgraph:
            self.flowgraph.disconnect_all()
            self.connect_anew()
        self.begin()

    @invariant()
    def promises_hold(self):
        got = np.concatenate(self.tap.parts)
        steps = np.diff(got, prepend=-1)
        assert steps.min() == 1  # in order, and nothing twice
        assert (steps - 1).sum() <= self.restarts * (len(self.between) + 2) * STOCK_BUFFER
        marks = [(place, value) for place, key, value in self.tap.tags if key == "mark"]
        if isinstance(self.source, Block):
            assert marks == [(place, got[place]) for place in np.flatnonzero(got % MARK_EVERY == 0)]
        if all(isinstance(block, Block) for block in self.between):
            gaps = {place for place, key, _ in self.tap.tags if key == "fhadv_gap"}
            assert set(np.flatnonzero(steps > 1)) <= gaps
            assert self.restarts or not gaps

    def teardown(self):
        if hasattr(self, "flowgraph"):
            self.flowgraph.stop()
            self.flowgraph.wait()


TestRestarts = Restarts.TestCase
TestRestarts.settings = settings(max_examples=12, stateful_step_count=8)


class Sender(gr.sync_block):
    """Publishes `count` verdicts once `gate` allows it, and ends."""

    def __init__(self, count, gate=lambda: True):
        gr.sync_block.__init__(self, "sender", None, [np.uint8])
        self.count, self.gate, self.ended = count, gate, False
        self.message_port_register_out(pmt.intern("out"))

    def work(self, input_items, output_items):
        wait_until(self.gate)
        for number in range(self.count):
            verdict = {"sample_start": number, "sample_count": 1, "label": 1, "probabilities": [0.0, 1.0, 0.0, 0.0]}
            self.message_port_pub(pmt.intern("out"), to_pmt(verdict | {"name": "QPSK"}))
        return -1

    def stop(self):
        time.sleep(0.05)
        self.ended = True
        return True


def test_sinks_listen_until_their_last_sender_ends_and_keep_a_models_own_names():
    flowgraph, first = gr.top_block(), Sender(9)
    second, log, recorder = Sender(33, lambda: first.ended), ours.json_sink(path="log"), ours.sigmf_sink("x")
    flowgraph.connect(vector_source(np.ones(99)), recorder)
    for sender in (first, second):
        flowgraph.connect(sender, blocks.null_sink(1))
        flowgraph.msg_connect(sender, "out", log, "in")
        flowgraph.msg_connect(sender, "out", recorder, "verdicts")
    runtime.run(flowgraph)
    notes = valid_metadata("x")["annotations"]
    assert len(Path("log").read_text().splitlines()) == len(notes) == 42
    assert {(note["core:label"], "core:freq_lower_edge" in note) for note in notes} == {
        ("predicted: QPSK (100%)", False)
    }


def test_a_second_run_and_a_new_flowgraph_give_the_same_verdicts_and_add_to_a_recording():
    flowgraph, source = gr.top_block(), vector_source(signal(2, 2 * WINDOW + 9)[0])
    listener, log, recorder = ours.classifier(), ours.json_sink(path="log"), ours.sigmf_sink("x")
    flowgraph.connect(source, listener)
    flowgraph.connect(source, recorder)
    flowgraph.msg_connect(listener, "verdicts", log, "in")
    flowgraph.msg_connect(listener, "verdicts", recorder, "verdicts")
    for _ in range(2):
        runtime.run(flowgraph)
        source.rewind()
    logged = [json.loads(line) for line in Path("log").read_text().splitlines()]
    assert [(verdict["sample_start"], verdict["label"]) for verdict in logged] == [(0, 2), (WINDOW, 2)] * 2
    recording = open_recording("x")
    assert [stretch.start for stretch in recording.stretches] == [0, 2 * WINDOW + 9]
    assert recording.annotations[-1]["core:sample_start"] == 3 * WINDOW + 9
    del flowgraph, log, recorder, _
    ours.json_sink()  # a new block lets stopped ones be collected
    gc.collect()
    again = messages_from(source, listener, port="verdicts")
    assert [(verdict["sample_start"], verdict["label"]) for verdict in again] == [(0, 2), (WINDOW, 2)]


def test_a_block_whose_output_ends_also_ends_a_slow_source():
    source = blocks.null_source(8)
    slow = blocks.throttle(8, 2e5)
    out, _ = stream_through(source, slow, block_of(_Holding(), np.complex64), blocks.head(8, 1000))
    assert len(out) == 1000
    assert slow.nitems_written(0) < 500_000  # far less than the block's own buffer


def test_a_stream_can_meet_its_own_delayed_copy():
    flowgraph, difference, sink = gr.top_block(), blocks.sub_cc(), blocks.vector_sink_c()
    source = block_of(_Counting())
    flowgraph.connect(source, block_of(_Holding(), np.complex64), (difference, 0))
    flowgraph.connect((source, 0), (difference, 1))
    flowgraph.connect(difference, blocks.head(8, 200_000), sink)
    runtime.run(flowgraph)
    assert sink.data() == [0] * 200_000


def test_confidences_end_with_their_verdicts():
    flowgraph, sender, means, sink = gr.top_block(), Sender(3), ours.confidences(), blocks.vector_sink_f(4)
    flowgraph.connect(sender, blocks.null_sink(1))
    flowgraph.msg_connect(sender, "out", means, "verdicts")
    flowgraph.connect(means, sink)
    runtime.run(flowgraph)
    assert sink.data()[-4:] == [0, 1, 0, 0]

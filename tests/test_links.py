import json
import socket
import time

import numpy as np
import pmt
import psutil
import pytest
import zmq
from gnuradio import blocks as stock
from gnuradio import channels, gr, zeromq
from helpers import finish, signal, start_python, stream_through, valid_metadata, vector_source, wait_until

from gr_fhadv import FhadvError, blocks, open_recording
from gr_fhadv.blocks.support.tags import burst_tags
from gr_fhadv.runtime.processes import reserved_ports
from gr_fhadv.waveform import Transmitter

PRELUDE = """
    import json, sys
    from gnuradio import blocks, gr, zeromq
    from gr_fhadv import blocks as fhadv
    flowgraph = gr.top_block()
"""
SENDER = f"""{PRELUDE}
    source = fhadv.fh_source(seconds=float(sys.argv[2]), seed=424242)
    flowgraph.connect(source, blocks.throttle(8, float(sys.argv[3])), fhadv.zeromq_sink(sys.argv[1]))
    print("bound", flush=True)
    flowgraph.run()
"""
RELAY = f"""{PRELUDE}
    flowgraph.connect(fhadv.zeromq_source(sys.argv[1]), fhadv.zeromq_sink(sys.argv[2]))
    flowgraph.run()
"""
RECORDER = f"""{PRELUDE}
    source = fhadv.zeromq_source(sys.argv[1])
    flowgraph.connect(source, blocks.throttle(8, float(sys.argv[2])), fhadv.sigmf_sink("got"))
    print("connecting", flush=True)
    flowgraph.run()
    print(json.dumps([source.link.received, source.link.lost, source.link.gaps]))
"""


@pytest.fixture
def ports():
    with reserved_ports(2) as reserved:
        yield reserved


@pytest.fixture
def start():
    started = []
    yield lambda *arguments: started.append(start_python(*arguments)) or started[-1]
    for process in started:
        process.kill()
        process.wait()


def recorded():
    try:
        return open_recording("got").count
    except FhadvError:
        return 0


@pytest.mark.parametrize("sender_first", [True, False])
def test_any_order_delivers_the_last_sample_even_to_a_slow_reader(sender_first, ports, start):
    jobs = [(SENDER, ports[0], 0.3001, 1e9), (RECORDER, ports[0], 4e6)][:: 1 if sender_first else -1]
    first = start(*jobs[0])
    first.stdout.readline()
    results = [finish(start(*jobs[1])), finish(first)]
    assert [(status, errors) for status, _, errors in results] == [(0, "")] * 2
    wanted, bursts = signal(0, 3_841_280)
    assert np.array_equal(open_recording("got").read(), wanted)
    assert open_recording("got").bursts == bursts


def test_a_killed_relay_leaves_a_counted_gap_and_every_sample_in_its_place(ports, start):
    sender, relay, recorder = start(SENDER, ports[0], 1, 5e6), start(RELAY, *ports), start(RECORDER, ports[1], 1e9)
    wait_until(lambda: recorded() > 1e6)
    relay.kill()
    relay.wait()
    assert finish(start(RELAY, *ports))[0] == finish(sender)[0] == 0
    status, output, errors = finish(recorder)
    received, lost, gaps = json.loads(output.splitlines()[-1])
    assert (status, received + lost, gaps) == (0, 12_800_000, 1)
    assert f"{lost} samples lost" in errors
    recording, wanted = open_recording("got"), signal(0, 12_800_000)[0]
    before, after = recording.stretches
    assert valid_metadata("got")["captures"][1]["core:global_index"] == after.start + lost
    assert np.array_equal(recording.read(), np.concatenate([wanted[: before.stop], wanted[after.start + lost :]]))


def test_a_restarted_sender_is_reported(ports, start):
    sender, recorder = start(SENDER, ports[0], 9, 2e6), start(RECORDER, ports[0], 1e9)
    wait_until(lambda: recorded() > 1e5)
    sender.kill()
    sender.wait()
    assert finish(start(SENDER, ports[0], 0.01, 1e9))[0] == 0
    status, _, errors = finish(recorder)
    assert (status, "the sender started again" in errors) == (0, True)
    assert [stretch.stop - stretch.start for stretch in open_recording("got").stretches][1:] == [128_000]


def test_a_sender_binds_loopback_and_a_stalled_peer_costs_bounded_memory(ports, start):
    sender = start(SENDER, ports[0], 0, 1e9)
    sender.stdout.readline()
    process = psutil.Process(sender.pid)
    assert [link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"] == ["127.0.0.1"]
    with zmq.Context() as context, context.socket(zmq.PULL) as idle:
        idle.rcvhwm = 1
        idle.connect(f"tcp://127.0.0.1:{ports[0]}")
        idle.poll(30_000)
        time.sleep(1.5)
        assert process.memory_info().rss < 300e6


@pytest.mark.parametrize("frame", [b"junk", np.ones(4096, np.complex64).tobytes()], ids=["malformed", "without tags"])
def test_a_bad_frame_gives_a_message_not_a_hang(frame, ports, start):
    with zmq.Context() as context, context.socket(zmq.PUSH) as peer:
        peer.sndtimeo = 30_000
        peer.bind(f"tcp://127.0.0.1:{ports[0]}")
        recorder = start(RECORDER, ports[0], 1e9)
        peer.send(frame)
        status, _, errors = finish(recorder, 30)
    assert status == 1
    assert "malformed frame" in errors.splitlines()[-1]


@pytest.mark.parametrize("kind", ["zeromq_sink", "json_sink"])
def test_a_port_in_use_is_named(kind):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(FhadvError, match=f"{port}.*in use"):
            getattr(blocks, kind)(port)


def test_a_sender_of_the_wrong_kind_is_named(ports):
    with zmq.Context() as context, context.socket(zmq.PUB) as peer:
        peer.bind(f"tcp://127.0.0.1:{ports[0]}")
        with pytest.raises(FhadvError, match="is a PUB socket"):
            stream_through(blocks.zeromq_source(ports[0]))


def stock_sender(port, *chain):
    """A running flowgraph whose end does not cross the link."""
    sender = gr.top_block()
    sender.connect(*chain, zeromq.push_sink(8, 1, f"tcp://127.0.0.1:{port}", 50, True))
    sender.start()
    return sender


def test_a_head_ends_a_receiver_whose_sender_has_stopped(ports):
    sender = stock_sender(ports[0], vector_source(np.ones(30_000)))
    assert len(stream_through(blocks.zeromq_source(ports[0]), stock.head(8, 1000))[0]) == 1000
    sender.wait()


def test_the_last_burst_passes_stock_zmq_blocks_an_attacker_and_the_stock_channel_model(ports):
    samples, bursts = signal(2, Transmitter(payload_bytes=1).period, payload_bytes=1)
    sender = stock_sender(ports[0], vector_source(samples, burst_tags(bursts[0])), channels.channel_model(0.1))
    flowgraph, friend = gr.top_block(), blocks.fh_receiver()
    source = zeromq.pull_source(8, 1, f"tcp://127.0.0.1:{ports[0]}", 50, True)
    flowgraph.connect(source, blocks.attacker(method="generator"), friend)
    flowgraph.start()
    try:
        wait_until(lambda: friend.tally.crc_ok == 1, 30)
    finally:
        flowgraph.stop()
        flowgraph.wait()
    sender.wait()


def test_a_lone_packet_leaves_an_idle_transmitter_attacker_and_link_whole(ports):
    flowgraph, modulator = gr.top_block(), blocks.fh_modulator(patterns=4, pdus=True)
    link, far_end, friend = blocks.zeromq_sink(ports[0]), blocks.zeromq_source(ports[0]), blocks.fh_receiver()
    flowgraph.connect(modulator, blocks.attacker(method="prepared"), link)
    flowgraph.connect(far_end, blocks.channel(10), friend)
    flowgraph.start()
    try:
        modulator.worker._post(pmt.intern("pdus"), pmt.cons(pmt.PMT_NIL, pmt.init_u8vector(20, [7] * 20)))
        wait_until(lambda: friend.tally.crc_ok == 1, 30)
        wait_until(lambda: far_end.link.received == Transmitter(payload_bytes=20).period, 30)  # not one is held back
        modulator.worker._post(pmt.intern("system"), pmt.cons(pmt.intern("done"), pmt.from_long(1)))
        flowgraph.wait()
    finally:
        flowgraph.stop()
        flowgraph.wait()
    assert far_end.link.received == link.sent == Transmitter(payload_bytes=20).period

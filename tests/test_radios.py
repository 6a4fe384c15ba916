"""The radio blocks, through the real gr-soapy and a device made of software."""

import sys
import time
from datetime import UTC, datetime

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr
from helpers import (
    FRESH,
    fhadv_json,
    finish,
    start_python,
    stream_through,
    valid_metadata,
    vector_source,
    wait_until,
    write_pair,
)
from soft_radio import aired, device, settings, soft_radio  # noqa: F401

from gr_fhadv import FhadvError, open_recording, runtime
from gr_fhadv import blocks as ours
from gr_fhadv.blocks.support.radio.losses import LONGEST_QUEUE, ReceiveClock, TransmitClock
from gr_fhadv.recording.stretches import capture_time

ISM, UHF = 2.42e9, 915e6
BURST = 0.054  # seconds


def run(*chain):
    flowgraph = gr.top_block()
    flowgraph.connect(*chain)
    runtime.run(flowgraph)


def transmit(like, bursts=4, frequency=UHF, before=(), options=None, **parameters):
    """Air so many bursts, of each class in turn, with a record of them as "sent"."""
    radio = ours.sdr_sink(device(like, air="air", **(options or {})), frequency, **parameters)
    flowgraph, source, record = gr.top_block(), ours.fh_source(-1, bursts * BURST, seed=FRESH), ours.sigmf_sink("sent")
    flowgraph.connect(source, *before, radio)
    flowgraph.connect(source, record)
    flowgraph.msg_connect(radio, "metadata", record, "metadata")
    runtime.run(flowgraph)
    return radio


def capture(like, seconds=0.45, frequency=UHF, options=None, **parameters):
    radio = ours.sdr_source(device(like, air="air", **(options or {})), frequency, seconds=seconds, **parameters)
    run(radio, ours.sigmf_sink("capture", force=True))
    return radio


def fates():
    (row,) = fhadv_json("score", "capture", "--sent", "sent")
    return row, (row["bursts_received"], row["bursts_lost"], row["bursts_not_scorable"])


@pytest.mark.parametrize(
    ("kind", "like", "frequency", "rate", "bandwidth", "gain", "antenna"),
    [
        ("sdr_sink", "hackrf", ISM, 8e6, 5e6, 0, "TX/RX"),
        ("sdr_source", "hackrf", ISM, 8e6, 5e6, 0, "TX/RX"),
        ("sdr_sink", "plutosdr", ISM, 4e6, 4e6, 0, "A"),
        ("sdr_source", "plutosdr", ISM, 4e6, 4e6, 0, "A_BALANCED"),
        ("sdr_sink", "uhd", ISM, 4e6, 4e6, 0, "TX/RX"),
        ("sdr_source", "uhd", ISM, 4e6, 4e6, 0, "RX2"),
        ("sdr_sink", "bladerf", ISM, 4e6, 4e6, -23, "TX"),
        ("sdr_source", "bladerf", ISM, 4e6, 4e6, -15, "RX"),
        ("sdr_sink", "lime", ISM, 4e6, 5e6, -12, "BAND2"),
        ("sdr_sink", "lime", UHF, 4e6, 5e6, -12, "BAND1"),
        ("sdr_source", "lime", ISM, 4e6, 4e6, -12, "LNAH"),
        ("sdr_source", "lime", UHF, 4e6, 4e6, -12, "LNAL"),
        ("sdr_sink", "limemini", UHF, 4e6, 5e6, -12, "BAND2"),
        ("sdr_source", "limemini", ISM, 4e6, 4e6, -12, "LNAH"),
        ("sdr_source", "rtlsdr", UHF, 2.4e6, 2e6, 0, "RX"),
    ],
)
def test_defaults_suit_each_radio(kind, like, frequency, rate, bandwidth, gain, antenna):
    assert getattr(ours, kind)(device(like), frequency).sample_rate == rate
    wanted = {"rate": rate, "bandwidth": bandwidth, "gain": gain, "antenna": antenna, "agc": 0}
    assert wanted.items() <= settings().items()
    assert settings()["frequency"] == pytest.approx(frequency + (0.8e6 if like == "rtlsdr" else 1.6e6), abs=5)


@pytest.mark.parametrize(
    ("like", "options", "parameters", "cause"),
    [
        ("hackrf", {}, {"sample_rate": 12.8e6}, "no sample rate of 12.8 MS/s; it offers 1, 2, 3"),
        ("hackrf", {}, {"gain": 200}, "no gain of 200 dB; it offers 0 to"),
        ("hackrf", {}, {"bandwidth": 4e6}, "no bandwidth of 4 MHz; it offers 1.75, 2.5"),
        ("hackrf", {}, {"bandwidth": 2.5e6}, "filter of 2.5 MHz would cut"),
        ("hackrf", {}, {"channel": 1}, r"it has 1 channel\(s\)"),
        ("hackrf", {}, {"clock_source": "external"}, "no clock source 'external'; it offers no choice"),
        ("hackrf", {"opens": 0}, {}, "the device is busy"),
        ("plutosdr", {}, {"sample_rate": 1e6}, "1 MS/s cannot hold"),
        ("lime", {}, {"antenna": "RX2"}, "no antenna 'RX2'; it offers"),
        ("uhd", {}, {"frequency": 7e9}, "no centre frequency of 7001.6 MHz; it offers 42 to 6008"),
        ("uhd", {"ignores": "rate"}, {}, "sample rate of 4000000, but reports 1000000"),
        ("uhd", {"ignores": "frequency"}, {}, "centre frequency in Hz of 916600000, but reports 100000000"),
        ("uhd", {"ignores": "gain"}, {}, "gain in dB of 0, but reports 20"),
        ("uhd", {"ignores": "bandwidth"}, {}, "filter of 1.5 MHz would cut"),
        ("lime", {"ignores": "antenna"}, {"frequency": ISM}, "asked for antenna"),
        ("uhd", {"ignores": "clock"}, {"clock_source": "external"}, "clock source external, but reports internal"),
        ("uhd", {"ignores": "lock"}, {"clock_source": "external"}, "does not lock"),
    ],
)
@pytest.mark.parametrize("kind", ["sdr_sink", "sdr_source"])
def test_what_a_radio_cannot_or_did_not_do_is_refused(kind, like, options, parameters, cause, monkeypatch):
    monkeypatch.setattr("gr_fhadv.blocks.support.radio.device._LOCK_SECONDS", 0)
    with pytest.raises(FhadvError, match=cause):
        getattr(ours, kind)(device(like, **options), **{"frequency": UHF, **parameters})


def test_what_only_one_direction_has_is_refused():
    for cause, kind, like, options, parameters in [
        ("0 channel.s. that can transmit", "sdr_sink", "rtlsdr", {}, {}),
        ("no AGC", "sdr_source", "hackrf", {}, {"agc": True}),
        ("gain or agc, not both", "sdr_source", "bladerf", {}, {"agc": True, "gain": 3}),
        ("AGC False, but reports True", "sdr_source", "bladerf", {"ignores": "agc"}, {}),
        ("no band 2", "sdr_source", "rtlsdr", {}, {"band": 2}),
    ]:
        with pytest.raises(FhadvError, match=cause):
            getattr(ours, kind)(device(like, **options), UHF, **parameters)


@pytest.mark.parametrize("like", ["hackrf", "lime"])
def test_the_last_burst_leaves_the_longest_queues(like):
    transmit(like, bursts=2)
    samples, rate, centre = aired()
    write_pair("heard", samples[: int(0.4 * rate)], {"core:sample_rate": rate})
    packets = fhadv_json("receive", "heard", "--origin", UHF - centre)
    assert [(packet["sequence"], packet["crc_ok"]) for packet in packets] == [(0, True), (1, True)]
    assert 0.3 < np.abs(samples).max() < 1
    fields = valid_metadata("sent")["global"]
    assert (fields["fhadv:drained"], fields["fhadv:radio"]["device"]) == (True, device(like, air="air"))


def test_a_lone_packet_is_pushed_out_of_the_driver():
    modulator, radio = ours.fh_modulator(pdus=True), ours.sdr_sink(device("plutosdr", air="air"), UHF)
    flowgraph, sender = gr.top_block(), gr.basic_block("sender", None, None)
    sender.message_port_register_out(pmt.intern("out"))
    flowgraph.connect(modulator, radio)
    flowgraph.msg_connect(sender, "out", modulator, "pdus")
    flowgraph.start()
    try:
        sender.message_port_pub(pmt.intern("out"), pmt.cons(pmt.PMT_NIL, pmt.init_u8vector(32, range(32))))
        lead, burst, driver_buffer = 800_000, 216_000, 131_072
        wait_until(lambda: radio.worker.outlet.block.nitems_read(0) == lead + burst + driver_buffer)
    finally:
        flowgraph.stop()
        flowgraph.wait()


def test_settings_reach_the_chosen_channel_and_the_capture():
    chosen = {"channel": 1, "bandwidth": 6e6, "antenna": "TX/RX", "clock_source": "external"}
    transmit("uhd", gain=3, options={"socket": 1}, **chosen)
    assert {"gain": 3, "first_gain": 0, "bandwidth": 6e6, "clock": "external"}.items() <= settings().items()
    began = datetime.now(UTC)
    capture("uhd", gain=2.5, options={"socket": 1}, **chosen)
    assert fates()[1] == (4, 0, 0)
    metadata = valid_metadata("capture")
    (first,) = metadata["captures"]
    stored = {"gain_db": 2, "channel": 1, "bandwidth_hz": 6e6, "antenna": "TX/RX", "clock_source": "external"}
    assert stored.items() <= first["fhadv:radio"].items()
    assert "like=uhd" in metadata["global"]["core:hw"]
    # The device gives its samples faster than real time, so the first seems a little older than it is.
    assert began.timestamp() - 1 < capture_time(first).timestamp() < time.time()


def test_overflows_are_stored_and_cost_only_the_bursts_that_they_hit(capfd):
    """Each drops 40 ms, from within the second burst to within the third."""
    transmit("uhd", bursts=5)
    for like, rate, told, counted in [("uhd", 4e6, 1, True), ("hackrf", 8e6, 1, False), ("plutosdr", 4e6, 0, False)]:
        at, lost = round((0.2 + 1.5 * BURST) * rate), round(0.04 * rate)
        radio = capture(like, 0.44, options={"overflow": at, "lost": lost})
        stretches = open_recording("capture").stretches
        assert [stretch.start for stretch in stretches] == [0, at][: 1 + told]
        assert (radio.overflows, "1 overflow(s)" in capfd.readouterr().err) == (told, bool(told))
        if counted:
            assert stretches[1].capture["core:global_index"] == at + lost
            apart = capture_time(stretches[1].capture) - capture_time(stretches[0].capture)
            assert apart.total_seconds() == pytest.approx((at + lost) / rate, abs=2e-6)
        row, counts = fates()
        assert (counts, row["gaps"], row["untold_gaps"], row["wrong"]) == ((3, 0, 2), told, 1 - told, 0)


def test_an_rtl_sdr_hears_one_band():
    transmit("plutosdr")
    for band, labels in [(None, [0, 2]), (1, [1, 3])]:
        capture("rtlsdr", band=band, options={"offset": 20e3 * labels[0] - 10e3})
        row, counts = fates()
        assert (counts, row["bursts_out_of_band"], row["wrong"]) == ((2, 0, 2), 2, 0)
        assert [label for label in range(4) if row["confusion_by_burst"][label][label]] == labels


class Stall(gr.sync_block):
    """Holds the stream up once, at sample `at`, for longer than all that came before it lasts."""

    def __init__(self, at):
        gr.sync_block.__init__(self, "stall", [np.complex64], [np.complex64])
        self.at = at

    def work(self, input_items, output_items):
        left = self.at - self.nitems_read(0)
        if not left:
            time.sleep(1.5)
        count = min(left, len(input_items[0])) if left > 0 else len(input_items[0])
        output_items[0][:count] = input_items[0][:count]
        return count


def test_an_underrun_is_counted_told_and_stored(capfd):
    at = round(1.5 * BURST * 12.8e6)
    stall = Stall(at)
    radio = transmit("uhd", bursts=3, before=[stall], options={"paced": 1})
    assert radio.underruns >= 1
    assert "underrun(s)" in capfd.readouterr().err
    notes = [entry for entry in valid_metadata("sent")["annotations"] if entry.get("core:label") == "underrun"]
    near = [entry["fhadv:missing_seconds"] for entry in notes if at - 70_000 < entry["core:sample_start"] <= at]
    samples, rate, _ = aired()
    longest = np.diff(np.flatnonzero(samples)).max() / rate
    assert min(sum(near), longest) > 0.1


def test_the_transmit_clock_is_not_misled_by_a_radios_own_error():
    for error in (-1e-3, 1e-3):
        clock, now = TransmitClock(1e6), 0.0
        for _ in range(20_000):
            assert clock.supply(now, 1_000_000, 50_000) == 0
            now += 1 + error
        assert clock.supply(now - 0.01, 1000, 0) == 0
        assert 2 < clock.supply(now + 2.1 + LONGEST_QUEUE / 1e6, 1000, 0) < 7.2


def test_the_receive_clock_tells_lost_samples_from_a_backlog():
    def missing(delay):
        clock = ReceiveClock(1e6)
        found = [clock.arrived(n / 50 * 1.00005 + delay(n / 50) + n % 3 / 200, n * 20_000) for n in range(50_000)]
        return [seconds for seconds in found if seconds]

    assert missing(lambda t: 0) == missing(lambda t: max(0, 0.5 - abs(t - 9) / 4)) == []
    assert missing(lambda t: 0.033 * (t > 5) + 0.4 * (t > 60)) == pytest.approx([0.033, 0.4], abs=0.005)


@pytest.mark.parametrize(
    ("kind", "death", "cause"),
    [
        ("sdr_source", "timeout", "has delivered no samples for 0.5 s; check"),
        ("sdr_source", "throw", "has delivered no samples"),
        ("sdr_source", "error", r"has delivered no samples for 0.5 s \(its driver says STREAM_ERROR\)"),
        ("sdr_sink", "timeout", r"has taken no samples for 0.5 s \(its driver says TIMEOUT\)"),
        ("sdr_sink", "throw", "has taken no samples"),
    ],
)
def test_a_dead_radio_ends_the_run_with_the_cause(kind, death, cause, monkeypatch, capfd):
    block = getattr(ours, kind)
    monkeypatch.setattr(sys.modules[block.__module__], "TIMEOUT", 0.5)
    radio = block(device("uhd", dies=100_000, death=death), UHF)
    with pytest.raises(FhadvError, match=cause):
        run(*([ours.fh_source(), radio] if kind == "sdr_sink" else [radio, ours.sigmf_sink("x")]))
    assert len("".join(capfd.readouterr()).splitlines()) < 6


@pytest.mark.parametrize(
    ("options", "causes"),
    [
        ({"opens": 1}, ["cannot open its stream", "is busy"]),
        ({"dies": 9999, "death": "hang"}, ["delivered no samples"]),
    ],
)
def test_a_radio_that_keeps_gnu_radio_from_stopping_ends_the_process(options, causes):
    code = """
        import sys
        from gnuradio import blocks, gr
        from gr_fhadv import blocks as fhadv, runtime
        from gr_fhadv.blocks.support.radio import watchdog
        watchdog._STOP_SECONDS = 0.5
        flowgraph = gr.top_block()
        flowgraph.connect(fhadv.sdr_source(sys.argv[1], 915e6), blocks.null_sink(8))
        runtime.run(flowgraph)
    """
    status, output, errors = finish(start_python(code, device("uhd", **options)))
    assert (status, [cause for cause in causes if cause in output + errors]) == (1, causes)


def test_a_slow_flowgraph_is_not_taken_for_a_dead_radio(monkeypatch):
    monkeypatch.setattr(sys.modules[ours.sdr_source.__module__], "TIMEOUT", 1)
    stall, counter = Stall(1000), blocks.null_sink(8)
    run(ours.sdr_source(device("hackrf"), UHF, seconds=0.3), stall, counter)
    assert counter.nitems_read(0) == 2_400_000


def test_a_restart_is_a_gap_but_no_overflow_and_a_new_gain_is_stored():
    radio, flowgraph = ours.sdr_source(device("rtlsdr", paced=1), UHF), gr.top_block()
    flowgraph.connect(radio, ours.sigmf_sink("capture"))
    flowgraph.start()

    def hear_more():
        wanted = radio.worker.outlet.position + 400_000
        wait_until(lambda: radio.worker.outlet.position >= wanted)

    hear_more()
    radio.set_gain(10)
    hear_more()
    flowgraph.lock()
    flowgraph.unlock()
    hear_more()
    flowgraph.stop()
    flowgraph.wait()
    recording = open_recording("capture")
    assert [each["fhadv:radio"]["gain_db"] for each in recording.captures][:2] == [0, 10]
    assert len(recording.stretches) > 1
    assert radio.overflows == 0


def test_to_radio_frames_the_stream_and_never_clips(monkeypatch):
    monkeypatch.setattr("gr_fhadv.blocks.support.radio.outgoing.LONGEST_QUEUE", 1000)
    assert [ours.radio_centre(UHF, rate) - UHF for rate in (2.4e6, 4e6, 8e6, 10e6)] == [0.8e6, 1.6e6, 1.6e6, -2e5]
    source, attack = ours.fh_source(1, seconds=0.06, gap=0.006), ours.attacker(method="noise", psr_db=9)
    out, tags = stream_through(source, attack, ours.to_radio(4e6))
    assert (len(out), 0.4 < np.abs(out).max() < 1) == (800_000 + 240_000 + 1000, True)
    assert tags == [(0, "tx_sob", True), (len(out) - 1, "tx_eob", True)]
    write_pair("x", out, {"core:sample_rate": 4e6})
    assert [packet["label"] for packet in fhadv_json("receive", "x", "--origin", -1.6e6)] == [1]
    with pytest.raises(FhadvError, match="would clip"):
        stream_through(ours.fh_source(seconds=0.01), ours.to_radio(4e6, peak=1))


def test_from_radio_follows_a_usrps_tags():
    def clock(seconds):
        return pmt.make_tuple(pmt.from_uint64(1_700_000_000), pmt.from_double(seconds))

    def tagged(offset, seconds, centre, rate=4e6):
        return [(offset, "rx_time", clock(seconds)), (offset, "rx_freq", centre), (offset, "rx_rate", rate)]

    tags = [*tagged(0, 0, 916.6e6), *tagged(1000, 0.00025, 916.6e6), *tagged(2000, 0.1, 916.6e6)]
    source = vector_source(np.ones(4000, np.complex64), [*tags, *tagged(3000, 0.10025, 916.7e6)])
    fit = ours.from_radio(UHF, device="type=b200", gain=12)
    run(source, fit, ours.sigmf_sink("x"))
    stretches = open_recording("x").stretches
    assert [(each.start, each.origin) for each in stretches] == [(0, -1.6e6), (2000, -1.6e6), (3000, -1.7e6)]
    assert (fit.overflows, stretches[1].capture["core:global_index"]) == (1, 400_000)
    assert capture_time(stretches[1].capture).timestamp() == pytest.approx(1_700_000_000.1, abs=1e-6)
    assert stretches[0].capture["fhadv:radio"]["gain_db"] == 12
    with pytest.raises(FhadvError, match="runs at 3846153, not 4000000"):
        stream_through(vector_source(np.ones(9, np.complex64), tagged(0, 0, 916.6e6, 3846153.0)), ours.from_radio(UHF))

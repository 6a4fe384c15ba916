from pathlib import Path

import numpy as np
import pytest
from helpers import FRESH, PLAN, fhadv, fhadv_json, finish, refusal, signal, start_python, valid_metadata, write_pair

import gr_fhadv
from benchmarks import strangers
from benchmarks.hop_truth import HELD_OUT, TUNED_ON
from gr_fhadv.evaluation.hops import finder
from gr_fhadv.evaluation.hops.measure import measure_hops
from gr_fhadv.evaluation.hops.proposal import propose_plan
from gr_fhadv.waveform import ChannelStream, draw_room
from gr_fhadv.waveform.stream import whole

HOPPERS = TUNED_ON | HELD_OUT


def measured(samples):
    write_pair("capture", samples.astype(np.complex64))
    return measure_hops(gr_fhadv.open_recording("capture"))


@pytest.mark.parametrize("snr_db", [0, 60])
@pytest.mark.parametrize("name", ["paper, 1,000 hop/s", "like Bluetooth", "tones, 48 kS/s", "RTL-SDR, 2,500 hop/s"])
def test_each_hop_is_measured_and_a_valid_plan_proposed(name, snr_db):
    hopper, found = HOPPERS[name], []
    recording, *truth = hopper.record(Path("hopper.cf32"), 40, snr_db, FRESH)
    _, [train] = measure_hops(recording, sinks=[found.append])
    errors = hopper.errors(found, *truth)
    assert (errors["found"], errors["false"]) == (1, 0)
    assert max(errors["start"], errors["dwell"]) < 0.04
    assert errors["frequency_hz"] < hopper.spacing / 30
    assert errors["power_db"] < 0.4
    assert hopper.gfsk or not hopper.baud or errors["width_hz"] == pytest.approx(hopper.baud, rel=0.1)
    assert (train.hop_rate, train.spacing_hz) == pytest.approx((hopper.hop_rate, hopper.spacing), rel=0.005)
    assert train.channels == len(set(truth[1]))
    assert propose_plan([train], hopper.rate).classes[0].hop_rate == pytest.approx(hopper.hop_rate, rel=0.005)


def test_blocks_lose_and_repeat_no_hop(monkeypatch):
    monkeypatch.setattr(finder, "_BLOCK_SAMPLES", 1)
    hopper = HOPPERS["RTL-SDR, 2,500 hop/s"]
    recording, *truth = hopper.record(Path("hopper.cf32"), 400, 10, FRESH)
    errors = hopper.errors(list(gr_fhadv.find_hops(recording)), *truth)
    assert (errors["found"], errors["false"]) == (1, 0)


def test_the_papers_plan_is_recovered_from_its_bursts():
    fhadv("generate", "all", "--class", "all", "--bursts", 8, "--snr", 0, "--seed", FRESH)
    assert "Found 324 hops, of which 324" in fhadv("hops", "all", "--propose-plan", "plan.toml")
    plan = gr_fhadv.HopPlan.load("plan.toml")
    assert (plan.sample_rate, plan.symbol_rate) == (PLAN.sample_rate, PLAN.symbol_rate)
    assert [kind.hop_rate for kind in plan.classes] == [kind.hop_rate for kind in PLAN.classes]
    assert np.allclose([kind.band for kind in plan.classes], [kind.band for kind in PLAN.classes], atol=51e3)


def test_a_room_and_a_second_hopper_do_not_hide_the_trains():
    rng, samples = np.random.default_rng(FRESH), signal(1, 691_200)[0]
    other = 0.5 * strangers.hopper(len(samples), rng, 1600, band=(-3e6, -1e6))
    trains = measured(whole(ChannelStream(draw_room(FRESH), 1), samples)[: len(other)] + other)[1]
    assert [train.hop_rate for train in trains] == pytest.approx([500, 1600], rel=0.005)


@pytest.mark.parametrize("kind", ["noise", "FM, 75 kHz", "sweep, 100 ms"])
def test_what_does_not_hop_has_no_hops(kind):
    make = strangers.TUNED_ON.get(kind, strangers.noise)
    rng = np.random.default_rng(FRESH)
    assert measured(make(1 << 19, rng) + 0.1 * strangers.noise(1 << 19, rng)) == (0, [])


def test_the_command_annotates_plots_and_counts_from_each_retune():
    samples = signal(2, 2 * 128_000, 10)[0]
    captures = [{"core:sample_start": 128_000 * n, "core:frequency": hz} for n, hz in enumerate((433e6, 868e6))]
    write_pair("two", samples, captures=captures, annotations=[{"core:sample_start": 5, "core:label": "mine"}])
    hops = fhadv_json("hops", "two", "--annotate", "--plot", "two.png")
    assert np.allclose([hop["sample_start"] for hop in hops], 12_800 * np.arange(20), atol=600)
    assert Path("two.png").read_bytes().startswith(b"\x89PNG")
    assert "--force" in refusal("hops", "two", "--annotate")
    [train] = fhadv_json("hops", "two", "--annotate", "--force", "--summary")
    assert train["hops"] == 20
    notes = valid_metadata("two")["annotations"]
    assert sorted(note["core:label"] for note in notes) == ["hop"] * 20 + ["mine"]
    middle = (notes[-1]["core:freq_lower_edge"] + notes[-1]["core:freq_upper_edge"]) / 2
    assert middle == pytest.approx(868e6 + hops[-1]["frequency_hz"], abs=1)


def test_bad_requests_are_refused_and_no_torch_is_loaded():
    write_pair("quiet", strangers.noise(50_000, np.random.default_rng(0)))
    assert ".png" in refusal("hops", "quiet", "--plot", "picture.gif")
    assert "above 0" in refusal("hops", "quiet", "--dwell", -1)
    assert "no steady train" in refusal("hops", "quiet", "--propose-plan", "plan.toml", "--json")
    assert refusal("hops", "quiet", "--propose-plan", "quiet.sigmf-data", "--force")
    code = """
        import sys
        from gr_fhadv.cli import command
        command(["hops", "quiet"], standalone_mode=False)
        assert "torch" not in sys.modules
    """
    assert finish(start_python(code))[:2] == (0, "Found 0 hops, of which 0 form steady trains.\n")

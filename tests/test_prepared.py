"""Prepared sets: making them, sending them, and what becomes of bursts that they do not cover."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    FRESH,
    PLAN,
    WINDOW,
    decibels,
    fhadv,
    in_chunks,
    refusal,
    signal,
    stream_through,
    valid_metadata,
    vector_source,
)
from torch import nn

import gr_fhadv
from gr_fhadv import FhadvError, blocks
from gr_fhadv.attacks import StreamSettings, stream_attack
from gr_fhadv.attacks.air.interleave import condition_of
from gr_fhadv.attacks.air.pattern_set import PreparedSet
from gr_fhadv.attacks.registry import OVER_AIR_PEAK
from gr_fhadv.blocks.support.tags import burst_tags
from gr_fhadv.evaluation import OverAirSweep, Runner, preparing
from gr_fhadv.evaluation.link import out_of_band_share
from gr_fhadv.evaluation.over_air import psr_reaching
from gr_fhadv.evaluation.scoring import score_verdicts
from gr_fhadv.models import StreamClassifier
from gr_fhadv.models.store import WEIGHTS, read_tensors, write_tensors
from gr_fhadv.waveform import Burst, Channel, ChannelStream, HopPlan, SignalClass, Transmitter

BURST = 691_200  # samples in a burst of 32 bytes
SHIPPED = WEIGHTS / "prepared-compact.safetensors"
# Its channels lie between the cells, and its hops are no whole number of frames.
ODD_PLAN = HopPlan(1e6, 12.5e3, 8, (SignalClass(2500, (-3.3e5, -1e5)), SignalClass(1250, (0.2e5, 3.4e5))))


class OddNet(nn.Module):
    """A user's network for ODD_PLAN, on raw samples."""

    window = 256

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Conv1d(2, 4, 9), nn.Tanh(), nn.Flatten(), nn.Linear(4 * 248, 2))

    def forward(self, x):
        return self.layers(x)


def share_wrong(model, samples, bursts):
    heard = in_chunks(ChannelStream(Channel(snr_db=10, offset_hz=3e3, signal_power=bursts[0].power), FRESH), samples)
    totals = score_verdicts(in_chunks(StreamClassifier(model), heard), bursts, 4).totals
    return totals["wrong"] / totals["windows"]


def attacked(model, samples, bursts, sizes=(1 << 19,), **settings):
    attack = stream_attack(model, "prepared", **settings)
    return in_chunks(attack, samples, sizes, bursts), attack


@pytest.mark.parametrize("psr_db", [-10, -16, -4])
def test_a_set_keeps_to_every_limit_however_the_stream_is_cut(compact, psr_db):
    clean, bursts = signal(-1, 3 * BURST, patterns=4, gap=0.00731, payload_bytes=7, amplitude=0.2)
    out, attack = attacked(compact, clean, bursts, [99_991, 13], psr_db=psr_db)
    delta = out - clean
    assert attack.tally.methods == {"prepared": len(bursts)}
    assert attack.latency_samples <= 0.010 * PLAN.sample_rate
    assert np.allclose(out, attacked(compact, clean, bursts, [len(clean)], psr_db=psr_db)[0], atol=1e-6)
    assert not out[clean == 0].any()
    assert np.abs(delta).max() <= OVER_AIR_PEAK * 0.2
    assert psr_db - 2 < decibels(delta, clean) == pytest.approx(attack.tally.psr_db, abs=0.1)
    for start in range(0, len(clean), WINDOW):
        if delta[start : start + WINDOW].any():
            assert decibels(delta[start : start + WINDOW], clean[start : start + WINDOW]) <= psr_db
    for burst in bursts:
        assert out_of_band_share(delta[burst.start : burst.stop], PLAN.classes[burst.label].band, 12.8e6) < 0.01


def test_the_longest_burst_is_covered_to_its_end(compact):
    transmitter = Transmitter(3, seed=FRESH, patterns=4, payload=b"any payload " * 22, payload_bytes=255, amplitude=30)
    clean, (burst,) = transmitter.read(transmitter.period)
    out, attack = attacked(compact, np.pad(clean, (12_345, 0)), [replace(burst, start=12_345)])
    assert attack.tally.methods == {"prepared": 1}
    assert share_wrong(compact, out[-2 * BURST :], [Burst(0, 2 * BURST, 3, burst.power)]) > 0.75


def test_the_shipped_set_misleads_on_a_cable_and_in_a_room_and_spares_the_link(compact):
    def rows(room):
        sweep = OverAirSweep([compact], [StreamSettings("prepared")], bursts=1, trials=1, seed=FRESH, room=room)
        return {row["attack"]: row for row in sweep.run(Runner()) if row["class"] == "all"}

    cable, room = rows(False), rows(True)
    assert SHIPPED.stat().st_size < 4e6
    assert cable["prepared"]["wrong"] >= 0.85
    assert room["prepared"]["wrong"] >= 0.35
    assert cable["none"]["wrong"] == room["none"]["wrong"] == cable["noise"]["wrong"] == 0
    assert 0.4 < cable["prepared"]["ebn0_loss_db"] <= 0.7
    assert cable["prepared"]["ber"] == cable["prepared"]["bursts_lost"] == cable["prepared"]["bursts_to_generator"] == 0


@pytest.mark.parametrize(
    ("sending", "reason"),
    [({}, "fresh hops"), ({"patterns": 4, "key": "other"}, "another key"), ({"patterns": 9, "seed": 8}, "pattern 8")],
)
def test_other_bursts_go_to_the_generator_or_are_an_error(compact, sending, reason):
    clean, bursts = signal(0, BURST, **sending)
    out, attack = attacked(compact, clean, bursts)
    assert attack.take_methods() == [(0, "generator")]
    assert reason in attack.tally.uncovered
    assert share_wrong(compact, out, bursts) >= 0.8
    renamed = gr_fhadv.load_model("compact")
    renamed.name = "mine"
    with pytest.raises(FhadvError, match=f"{reason}.*no generator"):
        attacked(renamed, clean, bursts, prepared=SHIPPED)


def test_a_retuned_recording_says_which_method_served_each_burst():
    fhadv("generate", "x", "--class", 2, "--patterns", 5, "--seed", 3, "--bursts", 2, "--rate", 4e6, "--origin", -1.6e6)
    assert "1 of 2 bursts went to `generator`" in fhadv("attack", "x", "y", "--method", "prepared")
    metadata = valid_metadata("y")
    assert [entry["fhadv:method"] for entry in metadata["annotations"]] == ["prepared", "generator"]
    assert metadata["global"]["fhadv:attack"]["bursts_by_method"] == {"prepared": 1, "generator": 1}
    verdicts = [json.loads(line)["label"] for line in fhadv("classify", "y", "--json").splitlines()[:10]]
    assert verdicts.count(0) > 5


def test_the_block_tags_methods_and_interleaves():
    clean, bursts = signal(-1, 4 * 332_800, patterns=4, payload_bytes=1)
    tags = [each for burst in bursts for each in burst_tags(burst)]
    out, tags = stream_through(vector_source(clean, tags), blocks.attacker(method="prepared", interleave=True))
    conditions = {offset: value for offset, key, value in tags if key == "fhadv_condition"}
    assert list(conditions.values())[:4] == ["clean", "noise", "decoy", "attacked"]
    assert [(offset, value) for offset, key, value in tags if key == "fhadv_method"] == [(bursts[3].start, "prepared")]
    assert np.array_equal(out[: bursts[0].stop], clean[: bursts[0].stop])
    for burst in bursts[1:4]:
        own = slice(burst.start, burst.stop)
        assert -11 < decibels(out[own] - clean[own], clean[own]) < -9.7


def test_every_pattern_meets_every_condition():
    bursts = [Burst(0, 1, number % 4, sequence=number, pattern=number // 4 % 4) for number in range(64)]
    assert len({(burst.label, burst.pattern, condition_of(burst, PLAN)) for burst in bursts}) == 64


def test_prepare_resumes_only_the_same_work_and_its_set_serves_its_own_key(monkeypatch):
    command = ("prepare", "set.safetensors", "--patterns", 1, "--steps", 2, "--key", "mine")
    optimised, calls = preparing._optimised, []

    def stopping(*arguments):
        calls.append(arguments[-2])
        if calls == [0, 1, 2]:
            raise FhadvError("stopped")
        return optimised(*arguments)

    monkeypatch.setattr(preparing, "_optimised", stopping)
    assert "stopped" in refusal(*command)
    assert "changed: psr" in refusal(*command, "--psr", -12)
    fhadv(*command)
    assert calls.count(0) == calls.count(1) == 1
    assert not Path("set.safetensors.checkpoint").exists()
    assert "exists" in refusal(*command)

    fhadv("generate", "x", "--class", 0, "--patterns", 1, "--bursts", 1, "--key", "mine")
    attack = ("attack", "x", "y", "--method", "prepared", "--prepared", "set.safetensors")
    assert "another model" in refusal(*attack, "--model", "compact-hardened")
    fhadv(*attack)
    assert valid_metadata("y")["annotations"][0]["fhadv:method"] == "prepared"


def test_a_users_model_on_another_plan_is_prepared_for():
    model = gr_fhadv.load_model(OddNet())
    made = gr_fhadv.prepare(model, plan=ODD_PLAN, patterns=1, steps=2)
    transmitter = Transmitter(-1, plan=ODD_PLAN, patterns=1, payload_bytes=40)
    clean, bursts = transmitter.read(2 * transmitter.period)
    out, attack = attacked(model, clean, bursts, plan=ODD_PLAN, prepared=made)
    assert attack.tally.methods == {"prepared": 2}
    assert -11.5 < decibels(out - clean, clean) <= -10
    for burst in bursts:
        assert (
            out_of_band_share((out - clean)[burst.start : burst.stop], ODD_PLAN.classes[burst.label].band, 1e6) < 0.01
        )
    with pytest.raises(FhadvError, match="different hop plans"):
        stream_attack(model, "prepared", replace(ODD_PLAN, channels=4), prepared=made)


def test_a_damaged_set_is_refused():
    tensors, record = read_tensors(SHIPPED, "prepared set")
    write_tensors(Path("short"), "prepared set", tensors | {"tones": tensors["tones"][:, :, :9]}, record)
    with pytest.raises(FhadvError, match="damaged"):
        PreparedSet.load("short")
    with pytest.raises(FhadvError, match="holds a generator"):
        PreparedSet.load(WEIGHTS / "generator-compact.safetensors")


def test_the_psr_for_ninety_percent_is_interpolated():
    assert psr_reaching([(-6, 1.0), (-12, 0.2), (-9, 0.8)]) == pytest.approx(-7.5)
    assert psr_reaching([(-10, 0.95)]) == -10
    assert psr_reaching([(-10, 0.5), (-5, 0.89)]) is None


def test_an_attack_enabled_within_a_burst_still_knows_its_key(compact):
    clean, bursts = signal(0, 6 * WINDOW, patterns=4, key="other")
    attack = stream_attack(compact, "prepared")
    attack.enabled = False
    passed = attack.process(clean[: 4 * WINDOW], bursts)
    attack.enabled = True
    attack.process(clean[4 * WINDOW :])
    assert np.array_equal(passed, clean[: 3 * WINDOW])
    assert attack.take_methods() == [(3 * WINDOW, "generator")]

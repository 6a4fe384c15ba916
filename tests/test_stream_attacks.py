import numpy as np
import pytest
import torch
from helpers import PLAN, WINDOW, decibels, in_chunks, signal

import gr_fhadv
from gr_fhadv.attacks import BPNTJSMA, StreamSettings, stream_attack
from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.listener import Heard, Listeners
from gr_fhadv.attacks.problem import Goal
from gr_fhadv.attacks.registry import OVER_AIR_PEAK
from gr_fhadv.evaluation import OverAirSweep, Runner
from gr_fhadv.evaluation.link import out_of_band_share
from gr_fhadv.evaluation.over_air import own_channel
from gr_fhadv.models import StreamClassifier
from gr_fhadv.models.ensemble import Ensemble
from gr_fhadv.runtime.stock_channel import gnuradio_channel
from gr_fhadv.waveform import Channel

COUNT = 13 * WINDOW + 3777
KINDS = [
    {"method": "bpnt-jsma", "steps": 3},
    {"method": "bpnt-jsma", "steps": 3, "preset": "spectral"},
    {"method": "bpnt-jsma", "steps": 3, "over_air": True},
    {"method": "pgd", "steps": 2, "over_air": True},
    {"method": "mi-fgsm", "steps": 2, "over_air": True},
    {"method": "generator"},
    {"method": "prepared"},
    {"method": "noise"},
    {"method": "decoy"},
]


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize("settings", KINDS, ids=str)
def test_streams_keep_length_gaps_budget_and_band(settings, tagged, compact):
    clean, bursts = signal(-1, COUNT, gap=0.007, payload_bytes=4, amplitude=0.3)
    told = bursts if tagged else None
    attack = stream_attack(compact, psr_db=-12, **settings)
    out = in_chunks(attack, clean, [99_991, 13], told)
    delta = out - clean
    assert len(out) == COUNT
    assert not out[clean == 0].any()
    assert all(delta[burst.start : burst.stop].any() for burst in bursts)
    for start in range(0, COUNT, WINDOW):
        if delta[start : start + WINDOW].any():
            assert decibels(delta[start : start + WINDOW], clean[start : start + WINDOW]) <= -12
    if tagged:
        assert delta[-3777:].any()
        assert np.array_equal(out, in_chunks(stream_attack(compact, psr_db=-12, **settings), clean, [COUNT], told))
    if attack.over_air:
        assert np.abs(delta).max() <= OVER_AIR_PEAK * 0.3 * 1.02
        for burst in bursts:
            assert out_of_band_share(delta[burst.start : burst.stop], PLAN.classes[burst.label].band, 12.8e6) < 0.01


@pytest.mark.parametrize("method", ["fgsm", "generator"])
def test_noise_alone_and_bad_samples_pass_unchanged(method, compact):
    noise = signal(snr_db=-70)[0]
    assert np.array_equal(in_chunks(stream_attack(compact, method), noise), noise)
    samples, bursts = signal()
    samples[70_000] = np.nan
    out = in_chunks(stream_attack(compact, method), samples, bursts=bursts)
    assert np.flatnonzero(np.isnan(out)).tolist() == [70_000]
    assert np.abs(out[69_999]) > 0
    assert not np.array_equal(out[:WINDOW], samples[:WINDOW])


def test_look_ahead_is_bounded(compact):
    attack = stream_attack(compact, "generator")
    assert len(attack.process(*signal(count=attack.latency_samples))) == attack.chunk


def test_over_air_works_on_rows_too(compact):
    iq = torch.from_numpy(signal(0, 2 * WINDOW)[0])[None]
    result = BPNTJSMA(over_air=True, steps=60)(compact, iq, [0])
    assert result.success.all()
    assert -10.5 < result.psr_db <= -10


def test_over_the_air_an_easy_burst_ends_after_the_first_round(compact):
    clean, bursts = signal(2, 3 * WINDOW)
    passes = []
    with compact.head.register_forward_hook(lambda *_: passes.append(1)):
        out = in_chunks(stream_attack(compact, over_air=True, psr_db=-4, steps=500), clean, [len(clean)], bursts)
    assert 100 < len(passes) < 130
    heard = own_channel(out, Channel(snr_db=10, delay=777), 1)
    assert [verdict.label for verdict in in_chunks(StreamClassifier(compact), heard)] == [0, 0, 0]


def test_a_generator_serves_only_its_own_model(compact):
    other = gr_fhadv.load_model("compact-hardened")
    with pytest.raises(gr_fhadv.FhadvError, match="no generator ships"):
        stream_attack(other, "generator")
    other.name = "compact"
    with pytest.raises(gr_fhadv.FhadvError, match="another model"):
        stream_attack(other, "generator")


def test_evasion_survives_gnu_radios_channel_and_spares_the_link(compact):
    sweep = OverAirSweep([compact], [StreamSettings("generator")], bursts=2, trials=1, seed=77, air=gnuradio_channel)
    rows = {row["attack"]: row for row in sweep.run(Runner()) if row["class"] == "all"}
    assert rows["generator"]["wrong"] >= 0.8
    assert rows["none"]["wrong"] == rows["noise"]["wrong"] == 0
    assert 0.4 < rows["generator"]["ebn0_loss_db"] <= 0.7
    assert rows["decoy"]["ebn0_loss_db"] == pytest.approx(0.41, abs=0.03)
    assert all(abs(rows[name]["psr_db"] + 10) < 0.2 for name in ("noise", "decoy", "generator"))
    assert all(row["ber"] == 0 and not row["bursts_lost"] for row in rows.values())


def test_only_an_ensemble_keeps_pushing_a_window_that_is_won(compact):
    def push(model, lead):
        logits = torch.tensor([[0.0, -50, lead, -50]], requires_grad=True)
        Listeners(model, CellGrid(PLAN, model.device)).evasion(Heard(logits, Goal(torch.tensor([0])))).sum().backward()
        return logits.grad[0, 2]

    ensemble = Ensemble([compact, compact])
    assert push(compact, 7) < 0.05 * push(compact, 0)
    assert push(ensemble, 7) > push(ensemble, 0) > 0

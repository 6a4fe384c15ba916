"""The over-the-air optimiser, the generator's training, and what a stream attack refuses to believe."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import FRESH, PLAN, WINDOW, decibels, in_chunks, signal, stream_through, vector_source

from gr_fhadv import FhadvError, blocks
from gr_fhadv.attacks import stream_attack
from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.scene import describe_scene
from gr_fhadv.attacks.air.views import BandView, Cut, SampleView, view_for
from gr_fhadv.blocks.support.tags import burst_tags
from gr_fhadv.evaluation.trial import own_channel
from gr_fhadv.models import StreamClassifier, load_model
from gr_fhadv.training.generator import RECIPE, train_generator
from gr_fhadv.waveform import Channel, HopPlan, SignalClass, draw_room


@pytest.mark.parametrize(("name", "label"), [("compact", 0), ("resnet", 3)])
def test_the_bands_view_shows_a_network_what_real_samples_would(name, label):
    model, grid = load_model(name), CellGrid(PLAN, torch.device("cpu"))
    clean, bursts = signal(label, 3 * WINDOW)
    scene = describe_scene(model, grid, torch.from_numpy(clean).view(-1, grid.step), 0, bursts)
    cells = 0.03 * scene.open * torch.randn(scene.open.shape, generator=torch.Generator().manual_seed(1))
    room = replace(draw_room(FRESH), snr_db=np.inf, noise_burst_db=-np.inf, tones=((2.5e6 - label * 7e5, 0.3),))
    fast, pictures = view_for(model, grid), []
    assert isinstance(fast, BandView)
    model.network = lambda picture: pictures.append(picture) or picture
    for view in (fast, SampleView(model, grid)):
        sent = view.signal(scene) + view.synthesise(cells + 0j, scene)
        cut = Cut(37 * view.step, torch.tensor([label, label]), torch.tensor([True, True]))
        view.logits(model, sent, room, cut, 0, np.random.default_rng(0))
    assert torch.dist(*pictures) < 0.05 * pictures[1].norm()


def test_bpnt_jsma_makes_a_fast_hopper_look_slow_after_a_channel(compact):
    clean, bursts = signal(2, 5 * WINDOW)
    out = in_chunks(stream_attack(compact, over_air=True, steps=120), clean, bursts=bursts)
    heard = own_channel(out[23_456:], Channel(snr_db=10, offset_hz=4e3), FRESH)
    labels = [verdict.label for verdict in in_chunks(StreamClassifier(compact), heard)]
    assert labels.count(0) >= 3


def test_training_improves_a_generator(compact):
    def evasion(rate, stretches):
        recipe = replace(RECIPE, rate=rate, epochs=1, epoch_windows=stretches)
        return train_generator(compact, recipe=recipe, psr_db=-7).info["validation_evasion"]

    assert evasion(RECIPE.rate, 96) > evasion(1e-9, 4) + 0.15


@pytest.mark.parametrize("method", ["prepared", "noise", "fgsm"])
@pytest.mark.parametrize("gain", [0.1, 10])
def test_a_stated_power_that_the_samples_contradict_is_not_trusted(compact, method, gain):
    clean, bursts = signal(0, 3 * WINDOW, patterns=4)
    clean *= gain
    attack = stream_attack(compact, method)
    achieved = decibels(in_chunks(attack, clean, bursts=bursts) - clean, clean)
    assert -10.8 < achieved <= -10
    assert attack.tally.psr_db == pytest.approx(achieved, abs=0.4)


@pytest.mark.parametrize("method", ["prepared", "generator", "noise"])
def test_a_signal_outside_its_classs_band_is_refused(compact, method):
    mirrored = HopPlan(classes=tuple(SignalClass(rate, (-3.2e6, -1.6e6)) for rate in (500, 1000)))
    clean, bursts = signal(0, 3 * WINDOW, plan=mirrored, patterns=4)
    with pytest.raises(FhadvError, match="does not hop within the band"):
        in_chunks(stream_attack(compact, method), clean, bursts=bursts)


def test_the_block_refuses_what_it_would_not_use():
    with pytest.raises(FhadvError, match=r"missing\.toml"):
        blocks.attacker(plan="missing.toml")
    with pytest.raises(FhadvError, match="margin"):
        blocks.attacker(over_air=True, margin=3)
    with pytest.raises(FhadvError, match="takes no prepared"):
        blocks.attacker(method="generator", prepared="set.safetensors")


def test_a_digital_attack_stays_on_the_classifiers_windows_after_a_packet(compact):
    clean, bursts = signal(0, 2 * 332_800, payload_bytes=1)
    ends = [(burst.stop - 1, "tx_eob", True) for burst in bursts]
    source = vector_source(clean, [*(each for burst in bursts for each in burst_tags(burst)), *ends])
    out, _ = stream_through(source, blocks.attacker(preset="spectral"))
    assert len(out) == len(clean)
    assert 0 not in [verdict.label for verdict in in_chunks(StreamClassifier(compact), out[6 * WINDOW :])]

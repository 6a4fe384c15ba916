import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    FRESH,
    PLAN,
    WINDOW,
    RadioMLNet,
    fhadv,
    fhadv_json,
    in_chunks,
    messages_from,
    refusal,
    signal,
    valid_metadata,
    vector_source,
    windows,
    write_pair,
)

import gr_fhadv
from benchmarks import strangers
from gr_fhadv import blocks
from gr_fhadv.attacks import L2PGD, stream_attack
from gr_fhadv.datasets.generated import WindowSet, take
from gr_fhadv.models import StreamClassifier
from gr_fhadv.models.classifier import decide
from gr_fhadv.models.ridge import RidgeListener
from gr_fhadv.models.verdict import REASONS
from gr_fhadv.waveform import ChannelStream, HopPlan, Transmitter, draw_room
from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.modulation import tone
from gr_fhadv.waveform.plan import SignalClass
from gr_fhadv.waveform.stream import whole

NOISE = strangers.noise(10 * WINDOW, np.random.default_rng(FRESH))
KINDS = strangers.TUNED_ON | strangers.HELD_OUT


def said(model, samples, sizes=(1 << 21,), **settings):
    verdicts = in_chunks(StreamClassifier(model, **settings), samples.astype(np.complex64), sizes)
    return [verdict.reason or verdict.label for verdict in verdicts]


@pytest.fixture(scope="module")
def bursts():
    """Ten windows of each class, without noise."""
    return [signal(label, 10 * WINDOW)[0] for label in range(4)]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "rooms" not in kind and "12 MHz" not in kind])
def test_a_foreign_signal_gets_no_class(kind, compact):
    samples = strangers.unit(KINDS[kind](5 * WINDOW, np.random.default_rng(FRESH)))
    heard = said(compact, samples + NOISE[: len(samples)]) + said(compact, samples)
    assert set(heard) <= {"foreign", "no signal"}
    assert "foreign" in heard


def test_a_hopper_that_fits_only_now_and_then_loses_its_class(compact):
    samples = strangers.hopper(60 * WINDOW, np.random.default_rng(FRESH), 500, band=(0, 3.2e6))
    alone = (decide(compact, torch.from_numpy(samples.astype(np.complex64)).view(-1, WINDOW))[0] >= 0).sum()
    assert sum(each != "foreign" for each in said(compact, samples)) < 0.6 * alone


def test_one_class_may_follow_another_however_the_stream_is_cut(compact):
    samples = signal(-1, 34 * WINDOW)[0]
    heard = said(compact, samples)
    assert set(heard) == {0, 1, 2, 3}
    assert said(compact, samples, [WINDOW - 1, 5]) == heard
    for share in np.linspace(0.1, 0.9, 9):  # of the window in which the first burst ends
        first = 691_200 - round((2 + share) * WINDOW)
        assert set(said(compact, samples[first : first + 3 * WINDOW])) <= {0, 1, 2, 3}


@pytest.mark.parametrize("name", ["compact", "vtcnn2", "ridge", "compact+ridge"])
def test_without_interference_the_probabilities_are_the_models_own(name):
    model, iq = gr_fhadv.load_model(name), torch.cat([windows(-15, 1).iq, windows(200, 1).iq])
    labels, probabilities = decide(model, iq)
    with torch.no_grad():
        assert torch.allclose(probabilities, model(iq).softmax(1), rtol=0.02, atol=1e-30)
    assert labels.tolist() == [0, 1, 2, 3] * 2


def test_the_check_does_not_correct_a_wrong_class(compact, bursts):
    class Contrary(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = compact

        def forward(self, iq):
            return self.inner(iq).flip(1)

    model = gr_fhadv.as_model(Contrary())
    assert said(model, bursts[0]) == [3] * 10
    assert set(said(model, strangers.hopper(3 * WINDOW, np.random.default_rng(0), 200))) == {"foreign"}


@pytest.mark.parametrize("name", ["compact", "ridge"])
@pytest.mark.parametrize(("hz", "level_db"), [(1.6e6, 30), (0, 30), (712_345, 10), (2_425_000, 10)])
def test_a_dc_spike_or_tone_is_removed(name, hz, level_db, bursts):
    spur, model = tone(hz / 12.8e6, 0, 4 * WINDOW) * 10 ** (level_db / 20), gr_fhadv.load_model(name)
    for label, burst in enumerate(bursts):
        assert said(model, (burst + NOISE)[: len(spur)] + spur) == [label] * 4
    assert set(said(model, spur) + said(model, spur + NOISE[: len(spur)])) == {"no signal"}


@pytest.mark.parametrize("level_db", [17, 20, 26])
def test_noise_bursts_give_no_wrong_class(level_db, compact, bursts):
    noise = NOISE * np.where(np.arange(len(NOISE)) % 42_000 < 12_800, 10 ** (level_db / 20), 0.3)
    heard = [(label, each) for label, burst in enumerate(bursts) for each in said(compact, burst + noise)]
    assert all(each == label or each in REASONS for label, each in heard)
    assert level_db > 17 or sum(each == label for label, each in heard) >= 38


@pytest.mark.parametrize("offset_hz", [-48e3, 48e3])
def test_the_outermost_channels_keep_their_class_at_a_carrier_error(offset_hz, compact):
    for label, channels in enumerate(([20, 0, 40], [20, 63, 40])):
        frequency = np.repeat(PLAN.centres(label)[channels] + offset_hz, 25_600)[5000 : 5000 + WINDOW]
        samples = strangers.carrier(frequency) * strangers.bpsk(WINDOW, np.random.default_rng(0))
        assert said(compact, samples + NOISE[:WINDOW]) not in (["foreign"], ["no signal"])


def test_attacked_bursts_keep_a_class_on_a_cable_and_in_rooms(compact):
    samples, sent = Transmitter(-1, seed=FRESH, patterns=4).read(4 * 691_200)
    attacked = whole(stream_attack(compact, "prepared"), samples, sent)
    cable, rooms = [], []
    for burst in sent:
        own = attacked[burst.start : burst.stop]
        cable += said(compact, own[: len(NOISE)] + 0.3 * NOISE)
        rooms += said(compact, whole(ChannelStream(draw_room((FRESH, burst.label)), 1), own))
    assert not set(cable) & set(REASONS)
    assert sum(each in REASONS for each in rooms) <= 1


def test_a_digital_attack_that_dents_the_hops_leaves_a_class(compact):
    batch = windows(10, 3)
    labels = decide(compact, L2PGD(margin=30, steps=20)(compact, batch.iq, batch.labels).iq)[0]
    assert (labels >= 0).all()
    assert (labels != batch.labels).any()


@pytest.mark.parametrize(
    "plan",
    [
        HopPlan(1e6, 12500, 16, (SignalClass(625, (-4e5, 4e5)), SignalClass(1250, (-4e5, 4e5)))),
        HopPlan(1e6, 10e3, 4, (SignalClass(500, (0, 6e4)), SignalClass(1000, (0, 6e4)))),
        HopPlan(8e6, 500e3, 8, (SignalClass(2000, (-4e6, 4e6)), SignalClass(4000, (-4e6, 4e6)))),
        HopPlan(2e6, 10e3, 32, (SignalClass(100, (0, 1e6)), SignalClass(2000, (-1e6, 0)))),
    ],
)
def test_the_check_follows_any_plan(plan):
    slower = HopPlan(plan.sample_rate, plan.symbol_rate, plan.channels, tuple(
        SignalClass(plan.classes[0].hop_rate / times, plan.classes[0].band) for times in (2, 5)
    ))  # fmt: skip
    for source, wanted in ((plan, True), (slower, False)):
        iq = take(WindowSet(source, (plan.snr_db(30),), 10, FRESH, length=plan.window), range(20)).iq
        assert ((decide(RidgeListener(plan), iq)[0] >= 0) == wanted).all()


def test_extreme_values_have_their_class_and_bad_ones_their_reason(compact, bursts):
    iq = bursts[2][: 6 * WINDOW].reshape(6, -1) * np.float32([1e17, 1e37, 1e-30, 1, 1, 0])[:, None]
    iq[3, 7], iq[4, -1] = np.nan, np.inf
    assert said(compact, iq.ravel()) == [2, 2, 2, "not finite", "not finite", "no signal"]
    own = gr_fhadv.as_model(RadioMLNet())
    assert not set(said(own, iq[0])) & set(REASONS)
    assert [each for each in said(own, iq[3]) if each in REASONS] == ["not finite"]


@pytest.mark.parametrize(("origin", "held"), [(-0.8e6, (0, 2)), (-2.4e6, (1, 3))])
def test_a_capture_of_one_band_gets_that_bands_classes(origin, held, bursts):
    parts = [bursts[label][: 3 * WINDOW] + 5 * NOISE[: 3 * WINDOW] for label in (*held, 1 - held[0])]
    capture = whole(Converter(12.8e6, 2.4e6, origin), np.concatenate(parts)) + np.float32(3)
    write_pair("narrow", capture, {"core:sample_rate": 2.4e6})
    verdicts = fhadv_json("classify", "narrow", "--origin", origin, "--model", "vtcnn2")
    assert [each["label"] for each in verdicts] == [held[0]] * 3 + [held[1]] * 3 + [None] * 3
    assert verdicts[0]["probabilities"][1 - held[0]] == 0
    block = blocks.classifier("vtcnn2", sample_rate=2.4e6, origin=origin)
    messages = messages_from(vector_source(capture), block, port="verdicts")
    assert [(m["label"], m["reason"]) for m in messages] == [(each["label"], each["reason"]) for each in verdicts]
    assert messages[0]["name"] == PLAN.labels[held[0]]


def test_the_reason_reaches_json_annotations_and_the_table(bursts):
    foreign = strangers.hopper(WINDOW, np.random.default_rng(0), 1600)
    write_pair("mixed", np.concatenate([foreign, NOISE[:WINDOW], bursts[1][:WINDOW]]).astype(np.complex64))
    reasons = [each["reason"] for each in fhadv_json("classify", "mixed", "--annotate", "--plot", "mixed.svg")]
    assert reasons == ["foreign", "no signal", None]
    assert [entry.get("fhadv:reason") for entry in valid_metadata("mixed")["annotations"]] == reasons
    assert "foreign" in Path("mixed.svg").read_text()
    assert ["-", "foreign", "1", "33.3%"] in [line.split() for line in fhadv("classify", "mixed").splitlines()]
    assert all(each["label"] is not None for each in fhadv_json("classify", "mixed", "--no-detector"))
    assert "--force" in refusal("classify", "mixed", "--plot", "mixed.svg")
    assert "--plot FILE" in refusal("classify", "mixed", "--plot-from", 0)


def test_another_plans_recording_is_foreign_and_not_scored():
    classes = "".join(f"[[classes]]\nhop_rate = {rate}\nband = {json.dumps([0, 1.6e6])}\n" for rate in (200, 2000))
    Path("other.toml").write_text(classes)
    fhadv("generate", "other", "--plan", "other.toml", "--class", 1, "--seconds", 0.016, "--snr", 10)
    output = fhadv("classify", "other")
    assert ["-", "foreign", "3", "100.0%"] in [line.split() for line in output.splitlines()]
    assert "different hop plans" in output
    assert "right" not in output

import hashlib
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import FRESH, PLAN, WINDOW, decibels, in_chunks, signal
from hypothesis import given
from hypothesis import strategies as st

from gr_fhadv import FhadvError
from gr_fhadv.waveform import Channel, ChannelStream, HopPlan, Transmitter, WindowSet
from gr_fhadv.waveform.burst import BurstFormat, Header
from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.transmitter import PEAK

SIZES = st.lists(st.integers(900, 300_000), min_size=1, max_size=4)


@given(SIZES)
def test_samples_do_not_depend_on_chunking(sizes):
    whole, bursts = signal(-1, 1_500_000, gap=0.001)
    transmitter, parts, found = Transmitter(-1, seed=FRESH, gap=0.001, limit=1_500_000), [], []
    while transmitter.position < 1_500_000:
        samples, begun = transmitter.read(sizes[len(parts) % len(sizes)])
        parts.append(samples)
        found += begun
    assert np.array_equal(np.concatenate(parts), whole)
    assert found == bursts


@pytest.mark.parametrize(
    ("label", "hop", "lower"), [(0, 25600, 0), (1, 25600, 1.6e6), (2, 12800, 0), (3, 12800, 1.6e6)]
)
def test_each_hop_stays_in_its_channel(label, hop, lower):
    samples, sent = Transmitter(label, seed=FRESH).read_some(1 << 20)
    power = np.abs(np.fft.fft(samples.reshape(-1, hop))) ** 2
    distance = np.abs(np.fft.fftfreq(hop, 1 / 12.8e6) - (lower + (sent.channels[:, None] + 0.5) * 25e3))
    assert (power * (distance <= 12.5e3)).sum() / power.sum() > 0.99
    assert np.all(np.diff(sent.channels) != 0)
    assert np.mean(np.abs(samples) ** 2) == pytest.approx(1, abs=0.01)
    assert np.abs(samples).max() < PEAK
    assert len(samples) == 691_200


def test_burst_format_is_fixed():
    burst_format, header = BurstFormat(PLAN), Header(7, 99, 32, True)
    samples = burst_format.modulate(2, header, burst_format.test_payload(header))
    channels = burst_format.channels(2, header)
    carrier = np.exp(2j * np.pi * np.repeat(PLAN.centres(2)[channels], 12800) * np.arange(len(samples)) / 12.8e6)
    bits = np.packbits((samples / carrier).real[640::1280] < 0)
    assert hashlib.sha256(bits.tobytes() + channels.astype("u1").tobytes()).hexdigest()[:16] == "01ac3a84a466104d"


def test_seed_and_key_change_the_samples():
    assert not np.array_equal(signal(count=691_200)[0], signal(count=691_200, seed=1)[0])
    assert not np.array_equal(signal()[0], signal(key="other")[0])


def test_paper_dataset_is_stratified_and_its_splits_share_nothing():
    parts = [WindowSet.paper(name) for name in ("train", "validation", "test")]
    assert [len(part) for part in parts] == [22400, 6400, 3200]
    assert [(part.first, part.first + part.per_cell) for part in parts] == [(0, 280), (280, 360), (360, 400)]
    assert len({(window.label, window.snr_db) for window in map(parts[2].__getitem__, range(80))}) == 80
    assert torch.equal(parts[0][5].iq, WindowSet.paper("train")[5].iq)
    assert not torch.equal(parts[0][5].iq, parts[1][5].iq)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sample_rate = ", "hop plan"),
        ("sample_rate = 1e6", "classes"),
        ("sample_rat = 1e6", "no key 'sample_rat'"),
        ("[[classes]]\nhop_rate = 500\nband = [0, 1e6]\nchannels = 8", "no key 'channels'.*above the first"),
        ("[[classes]]\nhop_rate = 500\nband = [-4e5, 0, 4e5]", "band must be two numbers"),
        ("[[classes]]\nhop_rate = 500\nband = [0, 1e6]\nname = 1", "name must be text"),
        ("[[classes]]\nhop_rate = true\nband = [0, 1e6]", "hop_rate must be a positive number"),
        ("[[classes]]\nband = [0, 1e6]", "needs the key hop_rate"),
        ("[classes]\nhop_rate = 500", r"under \[\[classes"),
        ("classes = [1, 2]", "must be a table"),
        ("sample_rate = 1e308\nclasses = []", "sample_rate must be"),
        ("[[classes]]\nhop_rate = 300\nband = [0, 1.6e6]\n" * 2, "whole symbols"),
        ("[[classes]]\nhop_rate = 500\nband = [0, 1.6e6]\n" * 2, "same hop rate and band"),
        ("[[classes]]\nhop_rate = 500\nband = [0, 9e6]\n" * 2, "half the sample rate"),
    ],
)
def test_bad_plans_are_named(text, cause):
    Path("plan.toml").write_text(text)
    with pytest.raises(FhadvError, match=cause):
        HopPlan.load("plan.toml")


def test_snr_is_over_the_whole_sample_rate():
    clean, noisy = signal()[0], signal(snr_db=-7)[0]
    assert decibels(clean, noisy - clean) == pytest.approx(-7, abs=0.05)


def test_channel_matches_its_formulas_on_a_tone():
    time, frequency = np.arange(20000), 0.21
    channel = Channel(((3, 0.5j),), 10.3, 40, 5e3, 0.7, dc=0.1, image=0.05, gain_db=6)
    got = channel(torch.from_numpy(np.exp(2j * np.pi * frequency * time).astype(np.complex64))).numpy()
    paths = 1 + 0.5j * np.exp(-2j * np.pi * frequency * 3)
    wanted = paths * np.exp(2j * np.pi * (frequency * (time * 1.00004 - 10.3) + 5e3 / 12.8e6 * time) + 0.7j) + 0.1
    wanted = (wanted + 0.05 * wanted.conj()) * 10 ** (6 / 20)
    assert decibels((got - wanted)[50:-50], wanted) < -45


def test_channel_quantises_and_still_has_a_gradient():
    iq = (0.2 * torch.randn(1000, dtype=torch.complex64)).requires_grad_()
    out = Channel(((2, 0.3),), 0.5, 20, 1e3, 1, 30, 0.1, 0.1, bits=4)(iq)
    assert torch.allclose(torch.view_as_real(out) * 8, (torch.view_as_real(out) * 8).round(), atol=1e-5)
    out.abs().square().sum().backward()
    assert (iq.grad[:990].abs() > 0).all()


@given(SIZES, st.integers(1, 250_000), st.sampled_from([-300, 0, 300]))
def test_channel_stream_gives_its_tail_however_chunked(sizes, count, ppm):
    samples, channel = signal(count=count)[0], Channel(((9, 0.3),), 70.25, ppm, 3e3, snr_db=5)
    out = in_chunks(ChannelStream(channel, 1), samples, sizes)
    assert len(out) == max(math.ceil((count + 9 + 70.25) / (1 + ppm * 1e-6)), count)
    assert np.array_equal(out, in_chunks(ChannelStream(channel, 1), samples))


def test_channel_stream_has_no_seams():
    samples, channel = signal()[0], Channel(((9, 0.3),), 70.25, 50, 3e3)
    streamed = in_chunks(ChannelStream(channel), samples)
    assert np.allclose(streamed, channel(torch.from_numpy(samples), count=len(streamed)), atol=1e-4)


@given(SIZES, st.sampled_from([(4e6, -1.6e6), (20e6, 3e6), (12.8e6, -2e6), (7.68e6, 0)]))
def test_conversion_there_and_back_is_the_identity(sizes, tuning):
    samples, (rate, origin) = signal(3, 3 * WINDOW + 17)[0], tuning
    there = in_chunks(Converter(12.8e6, rate, origin), samples, sizes)
    assert len(there) == math.ceil(len(samples) * rate / 12.8e6)
    back = in_chunks(Converter(rate, 12.8e6, -origin), there, sizes)
    assert decibels((back[: len(samples)] - samples)[999:-999], samples) < -45

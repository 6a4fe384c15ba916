import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from gnuradio import blocks as stock
from helpers import FRESH, PLAN, decibels, in_chunks, signal, stream_through, vector_source

from gr_fhadv import FhadvError, blocks
from gr_fhadv.runtime.stock_channel import gnuradio_channel
from gr_fhadv.waveform import Channel, ChannelStream, Receiver, Transmitter, draw_room
from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.room import rayleigh_paths

PERIOD = Transmitter().period


def through(channel, samples):
    return channel(torch.from_numpy(np.asarray(samples, np.complex64))).numpy()


def test_amplifier_follows_rapps_formula():
    amplitude = np.linspace(0, 9, 50)
    wanted = amplitude / (1 + (amplitude / (2 * 10 ** (3 / 20))) ** 4) ** 0.25
    assert np.allclose(through(Channel(saturation_db=3, signal_power=4), 1j * amplitude), 1j * wanted, atol=1e-5)


@pytest.mark.parametrize("spread", [50e-9, 300e-9])
def test_paths_have_their_delay_spread_and_act_as_their_response_says(spread):
    rng = np.random.default_rng(FRESH)
    draws = np.array([rayleigh_paths(spread, rng) for _ in range(400)])
    delays, power = draws[0, :, 0].real, np.mean(np.abs(draws[:, :, 1]) ** 2, 0)
    assert power.sum() == pytest.approx(1)
    assert math.sqrt(power @ delays**2 - (power @ delays) ** 2) == pytest.approx(spread, rel=0.15)
    channel, tone = Channel(((2, 0.4j),), paths=rayleigh_paths(spread, rng)), np.exp(2j * np.pi * 0.2 * np.arange(999))
    assert np.allclose(through(channel, tone)[99:-99], channel.response(0.2 * 12.8e6) * tone[99:-99], atol=0.01)


def test_phase_noise_has_its_linewidth_and_no_jumps():
    phase = np.unwrap(np.angle(through(Channel(linewidth_hz=20, sample_rate=4e5), np.ones(800_000))))
    assert np.var(np.diff(phase[::400])) == pytest.approx(2 * np.pi * 20 * 1e-3, rel=0.15)
    assert np.abs(np.diff(phase)).max() < 0.4


def test_room_has_the_stated_emitters_noise_and_receiver():
    room = draw_room(FRESH, signal_power=4)
    heard = in_chunks(ChannelStream(room, FRESH), np.zeros(100 * 12800, np.complex64))[: 100 * 12800] / 2
    for (hz, _), wanted in zip(room.tones, (0.1, 1), strict=True):
        tone = np.exp(2j * np.pi * hz / 12.8e6 * np.arange(len(heard)))
        amplitude = np.vdot(tone, heard) / len(heard)
        assert abs(amplitude) ** 2 == pytest.approx(wanted, rel=0.02)
        heard = heard - amplitude * tone
    assert room.tones[1][0] == 1.6e6
    power, quiet = np.mean(np.abs(heard.reshape(-1, 1280)) ** 2, 1), 0.1 * 4 / 12.8
    assert np.mean(power > 0.5) == pytest.approx(0.3, abs=0.12)
    assert np.median(power[power > 0.5]) == pytest.approx(1 + quiet, rel=0.05)
    assert np.median(power[power < 0.5]) == pytest.approx(quiet, rel=0.05)
    spectrum, hz = np.abs(np.fft.fft(heard[:65536])) ** 2, np.fft.fftfreq(65536, 1 / 12.8e6)
    assert spectrum[abs(hz - 1.6e6) > 2.3e6].mean() < 0.005 * spectrum[abs(hz - 1.6e6) < 1.7e6].mean()
    assert room.offset_hz == pytest.approx(room.clock_ppm * 2400)


def test_a_seed_gives_the_same_room_at_a_bands_rate():
    def quiet(room):
        return replace(room, snr_db=math.inf, noise_burst_db=-math.inf, tones=(), bits=0)

    def narrowed(samples):
        return in_chunks(Converter(12.8e6, 2e6, -2.4e6), samples)

    samples, narrow_room = signal(3)[0], draw_room(FRESH, sample_rate=2e6, origin=-2.4e6)
    wanted = narrowed(through(quiet(draw_room(FRESH)), samples))
    assert decibels(through(quiet(narrow_room), narrowed(samples)) - wanted, wanted) < -30
    assert narrow_room.snr_db == pytest.approx(10 + 10 * math.log10(6.4))


def test_gradient_through_the_room_matches_a_finite_difference():
    room, generator = replace(draw_room(FRESH), bits=0), torch.Generator().manual_seed(FRESH)
    iq, noise, direction, weights = torch.randn(4, 3000, dtype=torch.complex64, generator=generator)

    def loss(samples):
        return (room(samples, noise) * weights).real.sum()

    slope = (torch.autograd.grad(loss(iq.requires_grad_()), iq)[0].conj() * direction).real.sum()
    with torch.no_grad():
        assert torch.isclose(slope, (loss(iq + 0.01 * direction) - loss(iq - 0.01 * direction)) / 0.02, rtol=0.01)


def test_room_in_a_stream_has_no_seams():
    samples, room = signal()[0], replace(draw_room(FRESH), snr_db=math.inf, noise_burst_db=-math.inf, bits=0)
    streamed = in_chunks(ChannelStream(room), samples, (70_001,))
    assert np.abs(streamed[: len(samples)] - through(room, samples)).max() < 0.02


def test_a_pause_brings_out_the_delayed_tail_and_changes_nothing():
    samples, channel = signal()[0], Channel(delay=5000, snr_db=10)
    stream = ChannelStream(channel)
    early = [stream.process(samples[:99_999]), stream.catch_up(), stream.catch_up()]
    assert sum(map(len, early)) == 104_999
    heard = np.concatenate([*early, stream.process(samples[99_999:]), stream.flush()])
    assert np.array_equal(heard, in_chunks(ChannelStream(channel), samples))


def test_block_draws_a_room_for_each_burst_however_chunked():
    def run(chunk):
        source = blocks.fh_source(-1, 3 * PERIOD / PLAN.sample_rate)
        return stream_through(source, blocks.channel(room=True, seed=FRESH), chunk=chunk)

    (heard, tags), (again, _) = run(None), run(30_000)
    assert np.array_equal(heard, again)
    assert [offset for offset, key, _ in tags if key == "fhadv_burst"] == [0, PERIOD, 2 * PERIOD]
    offsets = [draw_room((FRESH, number)).offset_hz for number in range(3)]
    assert [packet.offset_hz for packet in in_chunks(Receiver(), heard)] == pytest.approx(offsets, abs=150)


@pytest.mark.parametrize("settings", [{"delay": 5000}, {"clock_ppm": -1000}, {"delay": 70_000.5, "clock_ppm": 20}])
def test_the_last_sample_and_its_tag_come_out_of_any_delay(settings):
    samples = np.ones(200_000, np.complex64)
    heard, tags = stream_through(vector_source(samples, [(199_999, "last", 1)]), blocks.channel(**settings))
    assert [offset for offset, _, _ in tags] == pytest.approx([len(heard) - 1], abs=1)
    for each in (heard, gnuradio_channel(samples, Channel(**settings), 1)):
        assert np.sum(np.abs(each) > 0.5) == pytest.approx(200_000 / (1 + settings.get("clock_ppm", 0) / 1e6), abs=6)


def test_snr_and_tag_follow_a_gain_before_the_channel():
    source = blocks.fh_source(0, 0.03, seed=FRESH)
    heard, tags = stream_through(source, stock.multiply_const_cc(0.1), blocks.channel(snr_db=10), chunk=20_000)
    clean = 0.1 * signal(0, len(heard))[0]
    assert decibels(clean, heard - clean) == pytest.approx(10, abs=0.3)
    assert [value["signal_power"] for _, key, value in tags if key == "fhadv_burst"] == pytest.approx([0.01], rel=0.07)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"snr": 3}, "no setting 'snr'"),
        ({"origin": 1e6}, "room=True"),
        ({"room": True, "origin": 2e7}, "none of the plan's bands"),
        ({"echoes": (3, 0.5)}, "pairs"),
        ({"echoes": ((2.5, 0.5),)}, "whole samples"),
        ({"tones": ((7e6, 1),)}, "half the sample rate"),
    ],
)
def test_bad_channel_settings_are_named(settings, cause):
    with pytest.raises(FhadvError, match=cause):
        blocks.channel(**settings)

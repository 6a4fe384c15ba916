from dataclasses import replace

import numpy as np
import pytest
from helpers import FRESH, PLAN, in_chunks, signal
from hypothesis import given
from hypothesis import strategies as st

from gr_fhadv.evaluation.over_air import through_radio
from gr_fhadv.runtime.stock_channel import gnuradio_channel
from gr_fhadv.waveform import Channel, ChannelStream, HopPlan, Receiver, SignalClass, Transmitter, draw_room
from gr_fhadv.waveform.burst import LEAD_SYMBOLS, BurstFormat, Header
from gr_fhadv.waveform.fading import Reading, repaired
from gr_fhadv.waveform.receiver import LinkTally, ideal_ber
from gr_fhadv.waveform.room import rayleigh_paths

PERIOD = Transmitter().period
# The paper's bands as a radio at 4 MS/s sees them, which takes a third of the samples.
CENTRED = HopPlan(4e6, classes=tuple(SignalClass(r, band) for r in (500, 1000) for band in ((-1.6e6, 0), (0, 1.6e6))))


@pytest.mark.parametrize(("ebn0_db", "bursts"), [(4, 4), (6, 12)])
def test_ber_follows_the_bpsk_curve(ebn0_db, bursts):
    transmitter, receiver, tally = Transmitter(-1, seed=FRESH, payload_bytes=255), Receiver(), LinkTally()
    channel = ChannelStream(Channel(snr_db=PLAN.snr_db(ebn0_db), phase=2), FRESH)
    for _ in range(bursts):
        tally.add(receiver.process(channel.process(transmitter.read(transmitter.period)[0])))
    tally.add(receiver.process(channel.flush()) + receiver.flush())
    assert tally.bursts >= bursts - 1
    assert ideal_ber(ebn0_db + 0.5) < tally.ber < ideal_ber(ebn0_db - 0.6)


@pytest.mark.parametrize("sign", [1, -1])
def test_acquires_through_gnu_radios_channel_and_a_16_bit_radio(sign):
    """1.5 dB above the 6.8 dB at which ideal BPSK has a BER of 1e-3."""
    snr_db, samples = PLAN.snr_db(8.3), signal(-1, 12 * PERIOD, key=f"key {sign}")[0]
    channel = Channel(snr_db=snr_db, clock_ppm=20 * sign, offset_hz=(48e3 if sign > 0 else -120e3), phase=sign)
    heard = through_radio(gnuradio_channel(np.pad(samples, (54321, 9999)), channel, 7), PLAN, 4e6, snr_db)
    packets = in_chunks(Receiver(key=f"key {sign}"), heard)
    assert [packet.label for packet in packets] == [0, 1, 2, 3] * 3
    assert LinkTally().add(packets).ber < 1e-3
    assert all(abs(packet.offset_hz - channel.offset_hz) < 100 for packet in packets)
    assert abs(packets[0].sample_start - 54321) < 100


@given(st.lists(st.integers(5000, 900_000), min_size=1, max_size=3), st.binary(min_size=1, max_size=40))
def test_own_payload_comes_back_however_chunked(sizes, payload):
    transmitter = Transmitter(2, payload=payload, gap=0.001)
    packets = in_chunks(Receiver(), transmitter.read(transmitter.samples_for(-(-len(payload) // 32)))[0], sizes)
    assert b"".join(packet.payload for packet in packets) == payload
    assert all(packet.crc_ok and packet.bit_errors is None for packet in packets)


def test_damage_fails_the_crc_and_a_missing_burst_is_counted():
    samples = signal(0, 4 * PERIOD, 10)[0]
    samples[400_000:403_000] *= -1
    samples[PERIOD : 2 * PERIOD] = 0
    samples[3 * PERIOD + 5] = np.nan
    packets = in_chunks(Receiver(), samples)
    assert [(packet.sequence, packet.crc_ok) for packet in packets] == [(0, False), (2, True), (3, True)]
    assert LinkTally().add(packets).lost == 1


def test_noise_a_wrong_key_and_a_cut_burst_give_nothing():
    assert in_chunks(Receiver(), signal(0, 2 * PERIOD, -70)[0]) == []
    assert in_chunks(Receiver(key="wrong"), signal(0, 2 * PERIOD)[0]) == []
    assert in_chunks(Receiver(), signal(0, PERIOD - 99_999)[0]) == []


def test_a_burst_is_found_inside_one_that_lost_its_end():
    samples = signal(0, 3 * PERIOD, 0)[0]
    packets = in_chunks(Receiver(), np.concatenate([samples[:400_000], samples[2 * PERIOD - 99_999 :]]))
    assert [(packet.sequence, packet.crc_ok) for packet in packets] == [(0, False), (2, True)]


def delivered(transmitter, impair, bursts):
    """How many bursts arrive intact, each through its own channel."""
    heard = [impair(transmitter.read(transmitter.period)[0], number) for number in range(bursts)]
    packets = in_chunks(Receiver(transmitter.plan), np.concatenate(heard))
    return sum(packet.crc_ok and packet.bit_errors == 0 for packet in packets)


@pytest.mark.parametrize(("patterns", "spread"), [(0, None), (4, None), (0, 1e-6)])
def test_packets_arrive_in_the_room_and_in_a_hall(patterns, spread):
    def impair(samples, number):
        room = draw_room((FRESH, patterns, number), CENTRED, snr_db=15)  # the noise density of 10 dB in 12.8 MS/s
        room = replace(room, paths=rayleigh_paths(spread, np.random.default_rng(number))) if spread else room
        return in_chunks(ChannelStream(room, number), np.pad(samples, (777 * number, 0)))

    assert delivered(Transmitter(-1, plan=CENTRED, seed=FRESH, patterns=patterns), impair, 24) >= 23


def test_hops_need_not_be_coherent_and_a_strong_carrier_on_a_channel_is_removed():
    def impair(samples, number):
        hops = samples.reshape(-1, CENTRED.hop_samples(number % 4))
        turned = hops * np.exp(2j * np.pi * np.random.default_rng(number).random((len(hops), 1)))
        channel = BurstFormat(CENTRED).channels(number % 4)[number]
        carrier = ((CENTRED.centres(number % 4)[channel] + 900, 3.0),)
        return in_chunks(ChannelStream(Channel(snr_db=10, tones=carrier, sample_rate=4e6), number), turned.ravel())

    assert all(delivered(Transmitter(n % 4, plan=CENTRED), lambda x, _, n=n: impair(x, n), 1) for n in range(8))


def test_list_decoding_overturns_doubtful_decisions_and_no_sure_one():
    burst_format, header, payload = BurstFormat(PLAN), Header(1, 2, 32, False), bytes(range(32))
    levels, joins = 99 * burst_format.symbols(header, payload), np.full(53, 99.0)

    def mended():
        covered = slice(LEAD_SYMBOLS, LEAD_SYMBOLS + 8 * 36)
        found = repaired(Reading(levels, joins, 1, 0), covered, lambda each: burst_format.read_payload(each, header)[1])
        return found is not None and burst_format.read_payload(found, header) == (payload, 0)

    levels[[250, 333]] *= -0.02
    levels[400:], joins[39] = -levels[400:], 3
    assert mended()
    levels[260] *= -1
    assert not mended()

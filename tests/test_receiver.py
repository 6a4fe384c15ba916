import numpy as np
import pytest
from helpers import FRESH, PLAN, in_chunks, signal
from hypothesis import given
from hypothesis import strategies as st

from gr_fhadv.evaluation.over_air import through_radio
from gr_fhadv.runtime.stock_channel import gnuradio_channel
from gr_fhadv.waveform import Channel, ChannelStream, Receiver, Transmitter
from gr_fhadv.waveform.receiver import LinkTally, ideal_ber

PERIOD = Transmitter().period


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

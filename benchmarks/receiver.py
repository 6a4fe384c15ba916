"""The friendly receiver's BER near 1e-3, through GNU Radio's channel model and a 16-bit radio at 4 MS/s."""

import numpy as np
from scipy.special import erfcinv

from benchmarks.common import SEED, row
from gr_fhadv.evaluation.over_air import through_radio
from gr_fhadv.runtime.stock_channel import gnuradio_channel
from gr_fhadv.waveform import Channel, HopPlan, Receiver, Transmitter
from gr_fhadv.waveform.receiver import LinkTally

EBN0_DB = 7.0
RUNS = 10


def main() -> None:
    plan, rng, packets = HopPlan(), np.random.default_rng(SEED), []
    for run in range(RUNS):
        sign, snr_db = (-1) ** run, plan.snr_db(EBN0_DB)
        transmitter = Transmitter(-1, key=f"run {run}", seed=SEED, payload_bytes=255)
        samples = np.pad(transmitter.read(4 * transmitter.period)[0], (rng.integers(99_999), 9999))
        channel = Channel(snr_db=snr_db, clock_ppm=20 * sign, offset_hz=48e3 * sign, phase=run)
        receiver, heard = Receiver(key=f"run {run}"), gnuradio_channel(samples, channel, run + 1)
        packets += receiver.process(through_radio(heard, plan, 4e6, snr_db)) + receiver.flush()
    tally = LinkTally().add(packets)
    loss_db = EBN0_DB - 20 * np.log10(erfcinv(2 * tally.ber))
    detail = f"BER {tally.ber:.1e} ({tally.bit_errors} of {tally.bits} bits), {tally.bursts} of {4 * RUNS} bursts"
    row(f"Eb/N0 {EBN0_DB:g} dB, 20 ppm, 48 kHz", f"{loss_db:.2f} dB from ideal", detail)

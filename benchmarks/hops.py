"""`find_hops` against the known truth, on hoppers that it was not tuned on, and its speed."""

import tempfile
from pathlib import Path

from benchmarks.common import SEED, row, timed
from benchmarks.hop_truth import HELD_OUT, TUNED_ON
from gr_fhadv.evaluation.hops.measure import find_hops, measure_hops


def main() -> None:
    print("  Hops found, and false ones; RMS errors of start and dwell (in dwells), frequency and power")
    with tempfile.TemporaryDirectory() as folder:
        for name, hopper in HELD_OUT.items():
            for snr_db in (-10, 0, 20):
                recording, *truth = hopper.record(Path(folder, "hopper.cf32"), 50, snr_db, SEED)
                found = []
                trains = measure_hops(recording, sinks=[found.append])[1]
                errors = hopper.errors(found, *truth)
                detail = "{start:.1%}, {dwell:.1%}, {frequency_hz:.0f} Hz, {power_db:.2f} dB; ".format(**errors)
                rates = ", ".join(f"{train.hop_rate:.1f} hop/s" for train in trains)
                row(f"{name}, {snr_db} dB", "{found:.0%}, {false:.0%}".format(**errors), detail + rates)
                recording.close()
        for name in ("paper, 1,000 hop/s", "like Bluetooth"):
            hopper = TUNED_ON[name]
            recording, *_ = hopper.record(Path(folder, f"{hopper.rate:g}.cf32"), round(hopper.hop_rate / 2), 10, SEED)
            seconds = timed(lambda recording=recording: list(find_hops(recording)))[0]
            row(f"{name}, 0.5 s", f"{recording.count / seconds / 1e6:.1f} MS/s")

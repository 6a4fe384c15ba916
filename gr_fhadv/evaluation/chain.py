"""Figures from the recordings and logs that the demo's linked flowgraphs leave."""

import json
from pathlib import Path

import numpy as np
import torch

from gr_fhadv.evaluation.metrics import decibels, ssim
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.evaluation.scoring import score_verdicts
from gr_fhadv.models.annotation import annotated_verdicts
from gr_fhadv.recording.reader import open_recording


def chain_row(before: Path, after: Path, heard: Path, packets: Path) -> Row:
    """From the streams before and after the attacker, the adversary's recording, and the receiver's log."""
    clean, adversary = open_recording(before), open_recording(heard)
    original, perturbed = clean.read(), open_recording(after).read()
    verdicts = annotated_verdicts(adversary)
    counts = score_verdicts(verdicts, adversary.bursts, len(verdicts[0].probabilities)).totals
    received = [json.loads(line) for line in packets.read_text().splitlines()]
    bits = sum(4 * len(packet["payload"]) for packet in received)  # the payload is in hexadecimal
    signal_energy = sum(burst.count * (burst.power or 0) for burst in clean.bursts)
    return {
        "windows": counts["windows"],
        "accuracy": counts["right"] / counts["windows"],
        "wrong": counts["wrong"] / counts["windows"],
        "no_signal": counts["no_signal"],
        "foreign": counts["foreign"],
        "psr_db": decibels(float(np.sum(np.abs(perturbed - original) ** 2, dtype=np.float64)) / signal_energy),
        "ssim": float(ssim(torch.from_numpy(original)[None], torch.from_numpy(perturbed)[None])),
        "ber": sum(packet["bit_errors"] for packet in received) / bits if bits else None,
        "bursts_sent": len(clean.bursts),
        "bursts_received": sum(packet["crc_ok"] for packet in received),
    }

"""Figures and a picture from the recordings that the linked flowgraphs leave."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import fft

from gr_fhadv.evaluation.metrics import decibels, ssim
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.recording.metadata import COUNT, PREDICTED_CLASS, START
from gr_fhadv.recording.reader import Recording, open_recording
from gr_fhadv.reports.charts import as_png
from gr_fhadv.waveform.stream import BurstIndex

_OUTCOMES = {"right": "#0072b2", "wrong": "#d55e00", "no signal": "#555555", "not filled by a burst": "#d9d9d9"}
_FFT = 512
_FRAMES_POOLED = 4


def _outcomes(heard: Recording) -> list[tuple[int, int, int | None, str]]:
    """Start, count, label and outcome of each verdict."""
    truth, outcomes = BurstIndex(heard.bursts), []
    for entry in heard.annotations:
        if PREDICTED_CLASS in entry:
            start, count, label = entry[START], entry[COUNT], entry[PREDICTED_CLASS]
            burst = truth.filling(start, start + count)
            scored = "no signal" if label is None else "right" if burst and label == burst.label else "wrong"
            outcomes.append((start, count, label, scored if burst else "not filled by a burst"))
    return outcomes


def chain_row(before: Path, after: Path, heard: Path, packets: Path) -> Row:
    """From the streams before and after the attacker, the adversary's recording, and the receiver's log."""
    clean = open_recording(before)
    original, perturbed = clean.read(), open_recording(after).read()
    outcomes = [outcome for *_, outcome in _outcomes(open_recording(heard))]
    right, wrong, null = (outcomes.count(name) for name in ("right", "wrong", "no signal"))
    received = [json.loads(line) for line in packets.read_text().splitlines()]
    bits = sum(4 * len(packet["payload"]) for packet in received)
    signal_energy = sum(burst.count * (burst.power or 0) for burst in clean.bursts)
    return {
        "windows": right + wrong + null,
        "accuracy": right / (right + wrong + null),
        "wrong": wrong / (right + wrong + null),
        "no_signal": null,
        "psr_db": decibels(float(np.sum(np.abs(perturbed - original) ** 2, dtype=np.float64)) / signal_energy),
        "ssim": float(ssim(torch.from_numpy(original)[None], torch.from_numpy(perturbed)[None])),
        "ber": sum(packet["bit_errors"] for packet in received) / bits if bits else None,
        "bursts_sent": len(clean.bursts),
        "bursts_received": sum(packet["crc_ok"] for packet in received),
    }


def _draw(spectrum: Axes, strip: Axes, heard: Recording, title: str) -> None:
    milliseconds, block = 1e3 / heard.sample_rate, _FFT * _FRAMES_POOLED
    frames = heard.read(0, heard.count // block * block).reshape(-1, _FRAMES_POOLED, _FFT)
    power = (np.abs(fft.fft(frames * np.hanning(_FFT).astype(np.float32))[..., : _FFT // 4]) ** 2).mean(1)
    level = 10 * np.log10(power.T / np.median(power))
    extent = (0, heard.count * milliseconds, 0, heard.sample_rate / 4e6)
    spectrum.imshow(level, origin="lower", aspect="auto", extent=extent, vmin=3, vmax=35, cmap="magma")
    spectrum.set(title=title, ylabel="MHz")
    spectrum.tick_params(labelbottom=False)
    for burst in heard.bursts:
        height = 0.92 if burst.label % 2 == 0 else 0.05  # in the band that the burst leaves empty
        place = ((burst.start + burst.count / 2) * milliseconds, height * extent[3])
        spectrum.text(*place, f"true class {burst.label}", color="white", ha="center")
    for start, count, label, outcome in _outcomes(heard):
        strip.barh(0, count * milliseconds, left=start * milliseconds, color=_OUTCOMES[outcome], edgecolor="white")
        ink = "#777777" if outcome == "not filled by a burst" else "white"
        strip.text(
            (start + count / 2) * milliseconds,
            0,
            "-" if label is None else str(label),
            color=ink,
            ha="center",
            va="center",
        )
    strip.set(yticks=[0], yticklabels=["verdict"], xlim=extent[:2], frame_on=False)


def chain_picture(recordings: Mapping[Path, str]) -> bytes:
    """Spectrograms of what the adversary heard, with its verdicts along them."""
    figure = Figure((12, 7), layout="constrained")
    axes = figure.subplots(2 * len(recordings), height_ratios=[9, 1] * len(recordings))
    for number, (path, title) in enumerate(recordings.items()):
        _draw(axes[2 * number], axes[2 * number + 1], open_recording(path), title)
    axes[-1].set_xlabel("ms")
    patches = [Patch(color=colour, label=name) for name, colour in _OUTCOMES.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), frameon=False)
    return as_png(figure)

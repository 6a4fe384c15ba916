"""A tiny dataset of tones, and a model that tells them apart, for tests of whole studies."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from gr_fhadv.reports.report import Report

SAMPLES, NAMES = 32, ("low", "middle", "high")
_TONES = np.exp(2j * np.pi * np.outer([2, 5, 9], np.arange(SAMPLES)) / SAMPLES).astype(np.complex64)


def tones(per_class=8, snrs=(10.0,), seed=0):
    """Complex windows of unit signal power, their classes and their SNRs."""
    labels, snr_db = (each.ravel() for each in np.meshgrid(np.arange(3).repeat(per_class), snrs))
    noise = np.random.default_rng(seed).normal(size=(len(labels), SAMPLES, 2)) @ [1, 1j]
    return (_TONES[labels] + noise * (10 ** (-snr_db[:, None] / 10) / 2) ** 0.5).astype(np.complex64), labels, snr_db


class Matched(nn.Module):
    """Matched filters on real [batch, 2, 32]. A PSR of -3 dB is just enough to turn one tone into another."""

    window = SAMPLES

    def __init__(self, order=(0, 1, 2)):
        super().__init__()
        self.filters = nn.Conv1d(2, 3, SAMPLES, bias=False)
        self.filters.weight.data = torch.from_numpy(np.stack([_TONES.real, _TONES.imag], 1)[list(order)]) / 4

    def forward(self, x):
        return self.filters(x)[..., 0]


def model_file(body="return Matched()"):
    lines = ["import sys", f"sys.path.append({str(Path(__file__).parent)!r})", "from short_windows import Matched"]
    Path("net.py").write_text("\n".join([*lines, "def build():", f"    {body}"]))
    return "net.py:build"


def pooled(rows, **wanted):
    """The rows over all SNRs by attack, from a list or a folder."""
    if isinstance(rows, str):
        rows = json.loads(Path(rows, "results.json").read_text())["rows"]
    return {row["attack"]: row for row in rows if (wanted | {"snr_db": "all"}).items() <= row.items()}


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than these studies."""
    monkeypatch.setattr(Report, "figure_names", [])

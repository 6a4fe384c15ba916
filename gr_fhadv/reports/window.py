"""A picture of one window: its signal, its saliency and the perturbation that an attack adds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import signal as dsp
from torch import nn

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.settings import make_attack
from gr_fhadv.evaluation.example import Example, attack_example
from gr_fhadv.reports.style import literal

_LONGEST_TRACE = 4096  # samples; a longer window is shown as a spectrogram
_RANGE_DB = 45


def _decibels(power: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(10 * np.log10(power + 1e-30))


def _draw_traces(figure: Figure, parts: dict[str, NDArray[Any]], rate: float | None) -> None:
    grid = figure.subplots(3, 2, sharex="col", width_ratios=(2, 1))
    for (trace, spectrum), (title, iq) in zip(grid, parts.items(), strict=True):
        trace.plot(iq.real, color="#0072b2", lw=0.9, label="I")
        trace.plot(iq.imag, color="#e69f00", lw=0.9, label="Q")
        trace.set_title(title, fontsize=10, loc="left")
        trace.margins(x=0)
        frequency, power = dsp.welch(iq, nperseg=min(len(iq), 64), detrend=False, return_onesided=False)
        scale = rate / 1e6 if rate else 1
        if iq.any():
            spectrum.plot(np.fft.fftshift(frequency) * scale, _decibels(np.fft.fftshift(power)), color="#333333", lw=1)
        spectrum.set_ylabel("dB")
        spectrum.grid(alpha=0.3)
    for signal, perturbation in zip(grid[0], grid[2], strict=True):  # one scale shows how small it is
        perturbation.sharey(signal)
        signal.autoscale(axis="y")
    grid[0, 0].legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False, fontsize=8)
    grid[0, 1].set_title("Spectrum", fontsize=10, loc="left")
    grid[2, 0].set_xlabel("Sample")
    grid[2, 1].set_xlabel("MHz" if rate else "Cycles a sample")


def _draw_spectrograms(figure: Figure, parts: dict[str, NDArray[Any]], rate: float | None) -> None:
    axes: list[Axes] = list(figure.subplots(1, 3, sharey=True))
    count = len(next(iter(parts.values())))
    size = 2 << round(np.log2(count) / 2)  # about as many frames as bins
    settings = {"window": "hann", "nperseg": size, "noverlap": size // 2, "detrend": False, "return_onesided": False}
    powers = [np.fft.fftshift(dsp.spectrogram(iq, **settings)[2], 0) for iq in parts.values()]
    duration, width = (count / rate * 1e3, rate / 1e6) if rate else (count, 1)
    # The perturbation is drawn on the signal's scale. The saliency has other units, so it has its own.
    for panel, title, power, reference in zip(axes, parts, powers, (powers[0], powers[1], powers[0]), strict=True):
        level = _decibels(power / (reference.max() or 1))
        extent = (0, duration, -width / 2, width / 2)
        image = panel.imshow(level, origin="lower", aspect="auto", extent=extent, vmin=-_RANGE_DB, vmax=0, cmap="magma")
        panel.set_title(title, fontsize=10)
        panel.set_xlabel("ms" if rate else "Sample")
    axes[0].set_ylabel("MHz" if rate else "Cycles a sample")
    figure.colorbar(image, ax=axes, label="dB from the signal's or the saliency's peak")


def draw_example(example: Example) -> Figure:
    added = f"Perturbation ({example.psr_db:.1f} dB)" if example.perturbation.any() else "Perturbation (none)"
    saliency = "Saliency" if example.saliency.any() else "Saliency (no gradient)"
    parts = {"Signal": example.signal, saliency: example.saliency, added: example.perturbation}
    short = len(example.signal) <= _LONGEST_TRACE
    figure = Figure((8, 5.2) if short else (10, 4.2), layout="constrained")
    (_draw_traces if short else _draw_spectrograms)(figure, parts, example.sample_rate)
    if example.span and not short:
        lower, upper = (edge / 1e6 for edge in example.span)
        figure.axes[0].set_ylim(lower - (upper - lower) / 20, upper + (upper - lower) / 20)
    before, after = example.labels[example.before], example.labels[example.after]
    figure.suptitle(literal(f"Class given: {before}.    With the perturbation: {after}"), fontsize=10)
    return figure


def plot_window(model: nn.Module, iq: Any, labels: Any = None, attack: Attack | None = None, **aim: Any) -> Figure:
    """Attack a window, and draw its signal, saliency and perturbation as a matplotlib figure.

    iq: a batch of windows in any layout, such as `iq[:1]`. Of several, the first that the attack turns wrong is drawn.
    labels: [batch] true classes; None evades the model's own. attack: by default BPNT-JSMA at a PSR of -10 dB.
    Further keywords, such as `targets` and `signal_power`, go to the attack.
    """
    return draw_example(attack_example(model, iq, labels, attack or make_attack("bpnt-jsma"), **aim))

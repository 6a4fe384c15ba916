"""The demo's picture: what the adversary heard, with its verdicts along it."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from gr_fhadv.models.annotation import annotated_verdicts
from gr_fhadv.recording.reader import Recording
from gr_fhadv.reports.spectrogram import draw_spectrogram, draw_verdicts, outcome_legend
from gr_fhadv.reports.style import rendered
from gr_fhadv.waveform.plan import HopPlan


def chain_picture(recordings: Mapping[str, Recording], plan: HopPlan) -> bytes:
    """A PNG of each recording under its title. It shows one burst of each class, since more would blur the hops."""
    figure = Figure((12, 2.9 * len(recordings)), layout="constrained")
    axes = figure.subplots(2 * len(recordings), sharex=True, height_ratios=[9, 2] * len(recordings))
    for spectrum, strip, (title, heard) in zip(axes[::2], axes[1::2], recordings.items(), strict=True):
        draw_spectrogram(spectrum, heard, 0, heard.bursts[: len(plan.classes)][-1].stop, plan.span)
        draw_verdicts(strip, annotated_verdicts(heard), heard.bursts, heard.sample_rate)
        spectrum.set_title(title, loc="left")
        spectrum.set_ylabel("MHz")
    axes[-1].set_xlabel("ms\n" + "      ".join(f"{label}: {name}" for label, name in enumerate(plan.labels)))
    outcome_legend(figure)
    return rendered(figure, ["png"])["png"]

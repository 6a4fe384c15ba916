"""Line charts, bar charts and confusion matrices of result rows."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gr_fhadv.evaluation.rows import Row
from gr_fhadv.reports.style import Style, literal
from gr_fhadv.reports.tables import Column

_MOST_ANNOTATED = 12  # classes; beyond that the figures in a confusion matrix cannot be read
_LONGEST_NAME, _LONGEST_TITLE = 28, 34  # characters that fit beside and above a panel


class Panel(NamedTuple):
    title: str
    y: Column
    rows: Sequence[Row]


def _panels(
    titles: Sequence[str], width: float = 3.7, height: float = 3.1, across: int = 3
) -> tuple[Figure, list[Axes]]:
    """A grid with a panel for each title, each of this size in inches."""
    across = 2 if len(titles) == 4 else min(len(titles), across)
    down = math.ceil(len(titles) / across)
    figure = Figure((max(width * across, 4.8), height * down + 0.3), layout="constrained")
    axes = [figure.add_subplot(down, across, number + 1) for number in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title("\n".join(map(literal, textwrap.wrap(title, _LONGEST_TITLE))), fontsize=10)
    return figure, axes


def _legend(figure: Figure, handles: Mapping[str, Any], order: Mapping[str, Style]) -> Figure:
    """Beside a lone panel, and below several. The figure grows by it, so that the panels keep their size."""
    if not (names := [name for name in order if name in handles]):
        return figure
    width, height = figure.get_size_inches()
    entry, line = 0.75 + 0.075 * max(map(len, names)), 0.2  # inches
    across = 1 if len(figure.axes) == 1 else max(min(len(names), int(width / entry)), 1)
    needed = line * (math.ceil(len(names) / across) + 1)
    place, size = "outside lower center", (width, height + needed)
    if len(figure.axes) == 1:
        place, size = "outside right upper", (width + entry, max(height, needed))
    figure.set_size_inches(*size)
    layout: dict[str, Any] = {"loc": place, "ncols": across, "frameon": False, "fontsize": 9, "handlelength": 3}
    # The texts are set afterwards, since matplotlib may leave out an entry whose name begins with an underscore.
    legend = figure.legend([handles[name] for name in names], ["entry"] * len(names), **layout)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(literal(name))
    return figure


def _scale(panel: Axes, column: Column, logarithmic: bool) -> None:
    panel.grid(alpha=0.3)
    panel.set_axisbelow(True)
    if logarithmic:
        panel.set_yscale("log")
    elif column.form.endswith("%"):
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.set_ylim(-0.03, 1.03)


def lines(x: Column, panels: Sequence[Panel], styles: Mapping[str, Style], series: str = "attack") -> Figure:
    """A line for each value of the key `series`, in its style. Upright bars are 95% intervals."""
    figure, axes = _panels([panel.title for panel in panels])
    handles = {}
    for panel, (_, y, rows) in zip(axes, panels, strict=True):
        logarithmic = y.form.endswith("e") and any(row.get(y.key) for row in rows)
        known = [row for row in rows if row.get(y.key) is not None and (row[y.key] or not logarithmic)]
        for name, style in styles.items():
            points = sorted((row for row in known if row[series] == name), key=lambda row: row[x.key])
            if not points:
                continue
            xs, ys = ([row[key] for row in points] for key in (x.key, y.key))
            # Hollow markers stay visible where several lines lie on one another.
            (handles[name],) = panel.plot(xs, ys, **style._asdict(), ms=5.5, mfc="none", lw=1.4)
            low, high = (np.array([row.get(f"{y.key}_{end}", row[y.key]) for row in points]) for end in ("low", "high"))
            panel.vlines(xs, low, high, color=style.color, alpha=0.3, lw=1)
        panel.set(xlabel=x.title, ylabel=y.title)
        panel.update_datalim([(row[x.key], 1) for row in rows], updatey=False)
        panel.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        _scale(panel, y, logarithmic)
    return _legend(figure, handles, styles)


def bars(
    rows: Sequence[Row], columns: Sequence[Column], styles: Mapping[str, Style], logarithmic: bool = False
) -> Figure:
    """A panel for each column, a group for each model and a bar for each attack."""
    models, attacks = (list(dict.fromkeys(row[key] for row in rows)) for key in ("model", "attack"))
    figure, axes = _panels([column.title for column in columns])
    handles = {}
    for panel, column in zip(axes, columns, strict=True):
        for index, attack in enumerate(attacks):
            if own := [row for row in rows if row["attack"] == attack and row.get(column.key) is not None]:
                places = [models.index(row["model"]) + (index + 0.5) * 0.8 / len(attacks) - 0.4 for row in own]
                heights = [row[column.key] for row in own]
                handles[attack] = panel.bar(places, heights, 0.75 / len(attacks), color=styles[attack].color)
        panel.set_xticks(range(len(models)), map(literal, models))
        _scale(panel, column, logarithmic)
    return _legend(figure, handles, styles)


def confusions(matrices: Mapping[str, Sequence[Sequence[int]]], classes: Sequence[str]) -> Figure:
    """A panel for each titled matrix of counts [true class, class given], as shares of each true class."""
    names = [literal(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…") for name in classes]
    side, margin = min(1.4 + 0.14 * len(names), 8), 0.055 * max(map(len, names))  # inches
    figure, axes = _panels(list(matrices), side + margin + 1.2, side + 0.85 * margin + 0.9, across=2)
    every = math.ceil(len(names) / 48)
    for panel, counts in zip(axes, map(np.array, matrices.values()), strict=True):
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        image = panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
        panel.set_xticks(range(0, len(names), every), names[::every], rotation=60, ha="right", rotation_mode="anchor")
        panel.set_yticks(range(0, len(names), every), names[::every])
        panel.tick_params(labelsize=8)
        panel.set(xlabel="Class given", ylabel="True class")
        for true, given in np.argwhere(shares >= 0.005) if len(names) <= _MOST_ANNOTATED else ():
            share = shares[true, given]
            colour = "white" if share > 0.55 else "black"
            panel.text(given, true, f"{100 * share:.0f}", ha="center", va="center", color=colour, fontsize=7.5)
    figure.colorbar(image, ax=axes, format=PercentFormatter(1), aspect=30, label="Share of the true class")
    return figure

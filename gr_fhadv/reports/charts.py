"""Charts of result rows, as PNG."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gr_fhadv.evaluation.rows import Row
from gr_fhadv.reports.tables import Column

Naming = Callable[[Row], str]
COLOURS = ("#555555", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c6d31")  # colour-blind safe
_MARKERS = "os^vDP*X"


def literal(text: str) -> str:
    """Matplotlib would read dollar signs in a user's name as mathematics."""
    return text.replace("$", r"\$").lstrip("_")


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def _panels(titles: Sequence[str], share_y: bool) -> tuple[Figure, list[Axes]]:
    across = min(len(titles), 3) if len(titles) != 4 else 2
    down = -(-len(titles) // across)
    figure = Figure((max(3.7 * across, 7), 3.2 * down + 0.9), layout="constrained")
    axes: list[Axes] = list(figure.subplots(down, across, squeeze=False, sharey=share_y).flat)
    for spare in axes[len(titles) :]:
        spare.remove()
    for panel, title in zip(axes, titles, strict=False):
        panel.set_title(literal(title), fontsize=10)
        panel.grid(alpha=0.3)
        panel.set_axisbelow(True)
    return figure, axes


def _finish(figure: Figure, axes: list[Axes]) -> bytes:
    entries = {name: handle for panel in axes for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)}
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=min(len(entries), 4), frameon=False, fontsize=9
    )
    return as_png(figure)


def _scale(panel: Axes, column: Column, logarithmic: bool) -> None:
    panel.set_ylabel(column.title)
    if logarithmic:
        panel.set_yscale("log")
    elif column.form.endswith("%"):
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.set_ylim(-0.02, 1.02)


def lines(rows: Sequence[Row], x: Column, panels: Sequence[tuple[str, Column, Sequence[Row]]], series: Naming) -> bytes:
    """Each panel is (title, y, its rows); `rows` fixes the series' colours. Upright lines are 95% intervals."""
    names = list(dict.fromkeys(map(series, rows)))
    figure, axes = _panels([title for title, _, _ in panels], share_y=False)
    for panel, (_, y, own) in zip(axes, panels, strict=False):
        logarithmic = y.form.endswith("e") and any(row.get(y.key) for row in own)
        for index, name in enumerate(names):
            points = [row for row in own if series(row) == name and row.get(y.key) is not None]
            points = sorted((row for row in points if row[y.key] or not logarithmic), key=lambda row: row[x.key])
            if not points:
                continue
            colour, xs = COLOURS[index % len(COLOURS)], [row[x.key] for row in points]
            marker = _MARKERS[(index + index // len(COLOURS)) % len(_MARKERS)]
            panel.plot(xs, [row[y.key] for row in points], color=colour, marker=marker, ms=4, label=literal(name))
            low, high = (np.array([row.get(f"{y.key}_{end}", row[y.key]) for row in points]) for end in ("low", "high"))
            panel.vlines(xs, low, high, color=colour, alpha=0.35, lw=1)
        panel.set_xlabel(x.title)
        panel.update_datalim([(row[x.key], 1) for row in own], updatey=False)
        _scale(panel, y, logarithmic)
    return _finish(figure, axes[: len(panels)])


def bars(rows: Sequence[Row], columns: Sequence[Column], logarithmic: bool = False) -> bytes:
    """A panel for each column, a group for each model and a bar for each attack."""
    models, attacks = (list(dict.fromkeys(row[key] for row in rows)) for key in ("model", "attack"))
    figure, axes = _panels([column.title for column in columns], share_y=False)
    for panel, column in zip(axes, columns, strict=False):
        for index, attack in enumerate(attacks):
            own = [row for row in rows if row["attack"] == attack and row.get(column.key) is not None]
            places = np.array([models.index(row["model"]) for row in own]) + (index + 0.5) * 0.8 / len(attacks) - 0.4
            colour = COLOURS[(index + 1) % len(COLOURS)]
            panel.bar(places, [row[column.key] for row in own], 0.75 / len(attacks), color=colour, label=attack)
        panel.set_xticks(range(len(models)), map(literal, models))
        _scale(panel, column, logarithmic)
        panel.set_ylabel("")
    return _finish(figure, axes[: len(columns)])

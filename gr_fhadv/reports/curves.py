"""The figures that digital and over-the-air reports share. Each function gives none if the rows are too few."""

from collections.abc import Sequence
from functools import partial
from itertools import product

from gr_fhadv.attacks.registry import DEFAULT_PSR_DB
from gr_fhadv.evaluation.rows import ALL, NO_ATTACK, Row
from gr_fhadv.reports.charts import Panel, confusions, lines
from gr_fhadv.reports.columns import ACCURACY, CAP, SNR, nearest, values, where
from gr_fhadv.reports.report import Picture
from gr_fhadv.reports.style import styles
from gr_fhadv.reports.tables import Column

_MOST_PANELS = 6


def _pairs(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows of each model and listener, under a title."""
    pairs = dict.fromkeys((row["model"], row["listener"]) for row in rows)
    return {
        model if model == listener else f"{listener}, made on {model}": where(rows, model=model, listener=listener)
        for model, listener in pairs
    }


def against_snr(name: str, title: str, rows: Sequence[Row], y: Column, note: str = "") -> list[Picture]:
    """A panel for each model and PSR cap; if those are many, only for the cap nearest the default."""
    rows = [row for row in rows if row["snr_db"] not in (None, ALL)]
    pairs, caps = _pairs(rows), values(rows, "psr_cap_db")
    if not caps or len(caps) * len(pairs) > _MOST_PANELS:
        caps = [nearest(rows, "psr_cap_db", DEFAULT_PSR_DB)]
    panels = [
        Panel(
            pair if cap is None else f"{pair}, PSR cap {cap:g} dB",
            y,
            [row for row in pairs[pair] if row["psr_cap_db"] in (None, cap)],
        )
        for pair, cap in product(pairs, caps)
    ]
    draw = partial(lines, SNR, panels, styles(values(rows, "attack")))
    return [Picture(name, title, draw, note)] if len(values(rows, "snr_db")) > 1 else []


def against_psr(name: str, title: str, rows: Sequence[Row], y: Column, labels: Sequence[str] = ()) -> list[Picture]:
    """A panel for each model, or with `labels` for each model and class. No attack is a level line."""
    caps, order = values(rows, "psr_cap_db"), styles(values(rows, "attack"))
    level = [row | {"psr_cap_db": cap} for row in where(rows, attack=NO_ATTACK) for cap in caps]
    pairs = _pairs([*level, *(row for row in rows if row["attack"] != NO_ATTACK)])
    panels = [Panel(pair, y, own) for pair, own in pairs.items()]
    if labels:
        classes = product(pairs, enumerate(labels))
        panels = [Panel(f"{pair}: {label}", y, where(pairs[pair], **{"class": k})) for pair, (k, label) in classes]
    return [Picture(name, title, partial(lines, CAP, panels, order))] if len(caps) > 1 else []


def without_attack(name: str, title: str, rows: Sequence[Row]) -> list[Picture]:
    """Accuracy against SNR, beside the share of windows to which the detector gave a class."""
    clean = [
        row | {"seen": 1 - (row["no_signal"] + row["foreign"]) / row["windows"]}
        for row in where(rows, attack=NO_ATTACK)
        if row["snr_db"] not in (None, ALL) and row["no_signal"] is not None
    ]
    panels = [Panel("Logits", ACCURACY, clean), Panel("Detector", Column("Given a class", "seen", ".1%"), clean)]
    draw = partial(lines, SNR, panels, styles(values(clean, "model")), "model")
    return [Picture(name, title, draw)] if clean else []


def confusion(rows: Sequence[Row], labels: Sequence[str], subject: str) -> list[Picture]:
    """For each model: without an attack, and under the one that left the least accuracy at the default PSR."""
    cap, matrices = nearest(rows, "psr_cap_db", DEFAULT_PSR_DB), dict[str, list[list[int]]]()
    for pair, own in _pairs([row for row in rows if row.get("confusion")]).items():
        matrices |= {f"{pair}, no attack": row["confusion"] for row in where(own, attack=NO_ATTACK)}
        if attacked := where(own, psr_cap_db=cap) if cap is not None else []:
            worst = min(attacked, key=lambda row: row["accuracy"])
            matrices[f"{pair}, {worst['attack']} at {cap:g} dB"] = worst["confusion"]
    note = f"{subject}, under the attack that left the least accuracy. results.json has every row's matrix."
    return [Picture("confusion", "Confusion matrices", partial(confusions, matrices, labels), note)] if matrices else []

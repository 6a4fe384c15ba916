"""Which tables and charts each kind of result gets."""

from collections.abc import Sequence
from typing import Any

from gr_fhadv.evaluation.digital import ALL, NO_ATTACK
from gr_fhadv.evaluation.paper import SWEEP_SNR_DB, TABLES
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.reports.charts import bars, lines
from gr_fhadv.reports.report import Picture, Report
from gr_fhadv.reports.tables import Column, Table

MODEL, LISTENER, ATTACK = (Column("Made on", "model"), Column("Listener", "listener"), Column("Attack", "attack"))
CAP, PSR = Column("PSR cap (dB)", "psr_cap_db", "g"), Column("PSR (dB)", "psr_db", ".1f")
SNR, WINDOWS = Column("SNR (dB)", "snr_db", "g"), Column("Windows", "windows", "d")
NULL = Column("No signal", "no_signal", "d")
ACCURACY, ASR = Column("Accuracy", "accuracy", ".1%"), Column("ASR", "asr", ".1%")
AMONG_RIGHT = Column("ASR, right before", "asr_among_right", ".1%")
ATC, SSIM = Column("ATC (s)", "atc_seconds", ".3f"), Column("SSIM", "ssim", ".4f")
CHANGED, TIMEOUTS = Column("Changed", "changed", ".1%"), Column("Time-outs", "timeouts", "d")
WRONG, BER = Column("Wrong class", "wrong", ".1%"), Column("Friendly BER", "ber", ".1e")
_DIGITAL = (
    "Digital: the attack perturbs the very samples that the classifier sees, which a transmitter cannot do. "
    "Accuracy and ASR are those of the logits; 'no signal' counts the presence detector's nulls beside them. "
    "ATC is the time of one core for each success. Small figures and upright lines are 95% intervals."
)


def _where(rows: Sequence[Row], **wanted: Any) -> list[Row]:
    return [row for row in rows if all(row.get(key) == value for key, value in wanted.items())]


def _values(rows: Sequence[Row], key: str) -> list[Any]:
    return [value for value in dict.fromkeys(row[key] for row in rows) if value not in (None, ALL)]


def _by_model(rows: Sequence[Row], x: Column, y: Column, series: Any) -> bytes:
    return lines(rows, x, [(name, y, _where(rows, model=name)) for name in _values(rows, "model")], series)


def _attack(row: Row) -> str:
    return str(row["attack"])


def _attack_at_cap(row: Row) -> str:
    return _attack(row) if row["psr_cap_db"] is None else f"{row['attack']}, {row['psr_cap_db']:g} dB"


def _clean_curves(rows: Sequence[Row]) -> bytes:
    clean = _where(rows, attack=NO_ATTACK)
    clean = [
        row | {"seen": None if row["no_signal"] is None else 1 - row["no_signal"] / row["windows"]} for row in clean
    ]
    panels = [("Logits", ACCURACY, clean), ("Presence detector", Column("Signal found", "seen", ".1%"), clean)]
    return lines(clean, SNR, panels, lambda row: row["model"])


def digital_report(rows: Sequence[Row]) -> Report:
    direct = [row for row in rows if row["model"] == row["listener"]]
    overall, curves = _where(direct, snr_db=ALL), [row for row in direct if row["snr_db"] not in (None, ALL)]
    confidences = [Column("ACAC", "acac", ".1%"), Column("ACTC", "actc", ".1%")]
    figures = [WINDOWS, ACCURACY, NULL, ASR, AMONG_RIGHT, *confidences, ATC, SSIM, PSR, CHANGED, TIMEOUTS]
    note = "ACAC and ACTC are means over successful windows. PSR is the mean power added, against the "
    note += "input's own power, since the signal's is unknown." if _where(rows, psr_reference="input") else "signal's."
    sections: list[Table | Picture] = [Table("Over all SNRs", [MODEL, ATTACK, CAP, *figures], overall, note)]
    if transfers := [row for row in _where(rows, snr_db=ALL) if row["model"] != row["listener"]]:
        sections.append(
            Table("Transfer to other models", [MODEL, LISTENER, ATTACK, CAP, ACCURACY, ASR, AMONG_RIGHT], transfers)
        )
    if len(_values(curves, "snr_db")) > 1:
        sections.append(Picture("Without an attack", _clean_curves(curves)))
        sections.append(Picture("Accuracy against SNR", _by_model(curves, SNR, ACCURACY, _attack_at_cap)))
    if len(_values(overall, "psr_cap_db")) > 1:
        attacked = [row for row in overall if row["attack"] != NO_ATTACK]
        sections.append(Picture("Success against PSR", _by_model(attacked, CAP, AMONG_RIGHT, _attack)))
    if curves:
        sections.append(Table("At each SNR", [MODEL, ATTACK, CAP, SNR, *figures], curves))
    return Report("Digital attacks", _DIGITAL, sections, rows)


def over_air_report(rows: Sequence[Row], labels: Sequence[str], channel: str) -> Report:
    snr = min(_values(rows, "snr_db"), key=lambda value: abs(value - 10))
    at_snr, direct = _where(rows, snr_db=snr), [row for row in rows if row["model"] == row["listener"]]
    summary = _where(at_snr, **{"class": ALL})
    for row in summary:
        same = _where(at_snr, **{key: row[key] for key in ("model", "listener", "attack", "psr_cap_db")})
        row |= {f"wrong_class_{each['class']}": each["wrong"] for each in same if each["class"] != ALL}
    by_class = [Column(f"Class {number}", f"wrong_class_{number}", ".0%") for number in range(len(labels))]
    vote = Column("Wrong by vote", "wrong_by_vote", ".0%")
    costs = [PSR, Column("Out of band", "out_of_band", ".3%"), Column("Peak to average (dB)", "papr_db", ".1f")]
    costs += [Column("Eb/N0 lost (dB)", "ebn0_loss_db", ".2f"), BER, Column("Bursts lost", "bursts_lost", "d")]
    sections: list[Table | Picture] = [
        Table(
            f"Evasion at {snr:g} dB SNR",
            [MODEL, LISTENER, ATTACK, CAP, WINDOWS, NULL, WRONG, *by_class, vote],
            summary,
            "; ".join(f"class {number}: {label}" for number, label in enumerate(labels)) + ".",
        ),
        Table(
            "Cost to the link",
            [MODEL, ATTACK, CAP, *costs],
            [row for row in summary if row["model"] == row["listener"]],
            "Eb/N0 lost is at a BER of 1e-3, the perturbation's own transmit power included.",
        ),
    ]
    for name in _values(direct, "model"):
        own = _where(direct, model=name)
        if len(_values(own, "snr_db")) > 1:
            overall = _where(own, **{"class": ALL})
            panels = [("Evasion", WRONG, overall), ("Link (points without errors are left out)", BER, overall)]
            sections.append(Picture(f"{name}: against SNR", lines(overall, SNR, panels, _attack_at_cap)))
        if len(_values(own, "psr_cap_db")) > 1:
            attacked = [row for row in _where(own, snr_db=snr) if row["attack"] != NO_ATTACK]
            panels = [(label, WRONG, _where(attacked, **{"class": number})) for number, label in enumerate(labels)]
            sections.append(Picture(f"{name}: against PSR, class by class", lines(attacked, CAP, panels, _attack)))
    introduction = (
        f"Over the air, simulated by {channel}: the listener adds its own noise and carrier error and cuts its own "
        "windows. 'noise' and 'decoy' are controls of equal power that know nothing of the model; 'ridge' is a "
        "classical listener. A window with no signal is not a wrong class. Intervals (95%) count bursts, not windows."
    )
    return Report("Attacks over the air", introduction, sections, rows)


def _dissimilarity(rows: Sequence[Row]) -> bytes:
    """SSIMs this near 1 would all look alike as bars."""
    return bars([row | {"unlike": 1 - row["ssim"]} for row in rows], [Column("1 - SSIM", "unlike", ".3f")])


def paper_report(rows: Sequence[Row], sweep: Sequence[Row], quick: bool) -> Report:
    attacked = [row for row in _where(rows, snr_db=ALL) if row["attack"] != NO_ATTACK]
    curves = [row for row in rows if row["snr_db"] != ALL]
    actc, acac = Column("ACTC", "actc_over_all", ".1%"), Column("ACAC", "acac_over_all", ".1%")
    columns = [ATTACK, WINDOWS]
    for ours, name in ((ASR, "asr"), (actc, "actc"), (acac, "acac"), (ATC, "atc_seconds"), (SSIM, "ssim")):
        columns += [ours, Column("paper", f"paper_{name}", ours.form)]
    columns += [PSR, CHANGED, TIMEOUTS]
    sections: list[Table | Picture] = [
        Table(f"Table {number}: {name}", columns, _where(attacked, model=name)) for number, name in enumerate(TABLES, 3)
    ]
    sections += [
        Picture("Figure 2: accuracy on clean data", _clean_curves(curves), file="figure2.png"),
        Picture("Figure 3: accuracy under attack", _by_model(curves, SNR, ACCURACY, _attack), file="figure3.png"),
        Picture("Figure 4: confidences", bars(attacked, [actc, acac]), file="figure4.png"),
        Picture("Figure 5: time for each success", bars(attacked, [ATC], logarithmic=True), file="figure5.png"),
        Picture("Figure 6: structural similarity", _dissimilarity(attacked), "Shorter is more similar.", "figure6.png"),
        Table(
            f"The share of features that a step moves (vtcnn2, {SWEEP_SNR_DB:g} dB SNR)",
            [Column("Share", "attack"), WINDOWS, ASR, ATC, PSR, SSIM, CHANGED],
            sweep,
        ),
    ]
    introduction = (
        f"{'A small part of the' if quick else 'The whole'} test set of Zhu, Li and Wei (Sensors 24(21):7070, 2024), "
        f"drawn anew; NT-JSMA runs on a subsample and for at most {_where(attacked, attack='nt-jsma')[0]['step_cap']} "
        f"steps. Every attack has a PSR cap of {attacked[0]['psr_cap_db']:g} dB. ACAC and ACTC divide by all windows, "
        "as Eqs. 18-19 do. A window here is 65,536 samples, so Figure 2 is not the paper's experiment. "
    )
    return Report("The paper, rerun", introduction + _DIGITAL, sections, [*rows, *sweep])

"""Which tables and figures each kind of evaluation gets."""

from collections.abc import Callable, Sequence

from gr_fhadv.evaluation.example import Example
from gr_fhadv.evaluation.rows import ALL, NO_ATTACK, Row
from gr_fhadv.reports import columns as c
from gr_fhadv.reports.columns import direct, nearest, values, where
from gr_fhadv.reports.curves import against_psr, against_snr, confusion, without_attack
from gr_fhadv.reports.report import Picture, Report, file_names
from gr_fhadv.reports.tables import Column, Table
from gr_fhadv.reports.window import draw_example

FILES = file_names(
    ("summary", "details", "transfer", "by-snr", "link", "psr-needed"),
    ("clean", "accuracy-snr", "accuracy-psr", "wrong-snr", "wrong-psr", "classes-psr", "ber", "confusion", "window"),
)
DIGITAL_NOTE = (
    "Digital: the attack perturbs the very samples that the classifier sees, which a transmitter cannot do. "
    "Accuracy and ASR (attack success rate) are those of the logits; windows to which the detector gives no class "
    "are counted beside them. ATC is the time of one core for each success. "
    "Small figures and upright bars are 95% intervals."
)
_TYPICAL_SNR_DB = 10
_BER = Column("Friendly BER", "ber", ".1e")


def _psr_note(rows: Sequence[Row]) -> str:
    unknown = where(rows, psr_reference="input")
    reference = "each window's own power, noise included, where no SNR is known" if unknown else "the signal's alone"
    return f"PSR is the mean power added, against {reference}."


def digital_report(rows: Sequence[Row], labels: Sequence[str], example: Callable[[], Example] | None = None) -> Report:
    """labels: the classes' names. example: gives the window to draw, if one is wanted."""
    own, overall = direct(rows), where(direct(rows), snr_db=ALL)
    place, figures = [c.MODEL, c.ATTACK, c.CAP], [c.WINDOWS, c.ACCURACY, *c.NO_CLASS, c.ASR, c.AMONG_RIGHT, c.PSR]
    sections: list[Table | Picture] = [
        Table("summary", "Over all SNRs", [*place, *figures, *c.FAILURES], overall, _psr_note(rows), True)
    ]
    if transfers := [row for row in where(rows, snr_db=ALL) if row["model"] != row["listener"]]:
        columns = [c.MODEL, c.LISTENER, c.ATTACK, c.CAP, c.ACCURACY, c.ASR, c.AMONG_RIGHT, *c.FAILURES]
        sections.append(Table("transfer", "Transfer to other models", columns, transfers))
    sections += against_snr("accuracy-snr", "Accuracy against SNR", own, c.ACCURACY)
    sections += against_psr("accuracy-psr", "Accuracy against PSR", overall, c.ACCURACY)
    sections += without_attack("clean", "Without an attack", own) if len(values(own, "snr_db")) > 1 else []
    sections += confusion(overall, labels, "Over all SNRs")
    if example:
        note = "The saliency is the gradient of the wrong class's lead, at the clean window."
        sections.append(Picture("window", "One window", lambda: draw_example(example()._replace(labels=labels)), note))
    if attacked := [row for row in overall if row["attack"] != NO_ATTACK]:
        columns = [*place, Column("ACAC", "acac", ".1%"), Column("ACTC", "actc", ".1%"), c.ATC, c.SSIM, c.CHANGED]
        note = "ACAC and ACTC are the mean confidence in the wrong and the true class, over successful windows."
        sections.append(
            Table("details", "Confidence, time and similarity", [*columns, c.TIMEOUTS], attacked, note, True)
        )
    if by_snr := [row for row in own if row["snr_db"] not in (None, ALL)]:
        sections.append(Table("by-snr", "At each SNR", [*place, c.SNR, *figures, *c.FAILURES], by_snr))
    return Report("Digital attacks", DIGITAL_NOTE, sections, rows)


def windows_over_air_report(rows: Sequence[Row], labels: Sequence[str], channel: str) -> Report:
    """For windows of signals that do not hop. channel: a few words on what they went through."""
    snr = nearest(rows, "snr_db", _TYPICAL_SNR_DB)
    summary, title = where(rows, snr_db=snr), f"At {snr:g} dB SNR"
    figures = [c.WINDOWS, c.ACCURACY, *c.NO_CLASS, c.ASR, c.AMONG_RIGHT, c.PSR, c.OUT_OF_BAND, *c.FAILURES]
    sections: list[Table | Picture] = [
        Table("summary", title, [c.MODEL, c.LISTENER, c.ATTACK, c.CAP, *figures], summary, _psr_note(rows), True),
        *against_snr("accuracy-snr", "Accuracy against the listener's SNR", direct(rows), c.ACCURACY),
        *against_psr("accuracy-psr", f"Accuracy against PSR, at {snr:g} dB SNR", direct(summary), c.ACCURACY),
        *confusion(direct(summary), labels, title),
        Table("by-snr", "At each SNR", [c.MODEL, c.LISTENER, c.ATTACK, c.CAP, c.SNR, *figures], rows),
    ]
    introduction = (
        "Over the air, simulated: each class's cleanest windows are perturbed within their occupied band, and heard "
        f"through {channel}. The row 'none' shows what that channel alone does, and 'noise' is a control of equal "
        "power and band that knows nothing of the model. 'Windows' counts every trial; intervals (95%) count each "
        "window once."
    )
    return Report("Attacks over the air", introduction, sections, rows)


def _psr_needed(summary: Sequence[Row]) -> list[Table]:
    caps = values(summary, "psr_cap_db")
    if len(caps) < 2:
        return []
    columns = [c.MODEL, c.LISTENER, c.ATTACK, Column("PSR for 90% wrong (dB)", "psr_for_90_db", ".1f")]
    note = f"Interpolated between the caps, from {min(caps):g} to {max(caps):g} dB. A dash: none of them was enough."
    return [Table("psr-needed", "The power that it takes", columns, where(summary, psr_cap_db=caps[0]), note, True)]


def over_air_report(rows: Sequence[Row], labels: Sequence[str], channel: str) -> Report:
    """For bursts of a hop plan. channel: a few words on what they went through."""
    snr = nearest(rows, "snr_db", _TYPICAL_SNR_DB)
    at_snr, pooled = where(rows, snr_db=snr), where(rows, **{"class": ALL})
    summary = where(pooled, snr_db=snr)
    for row in summary:
        same = where(at_snr, **{key: row[key] for key in ("model", "listener", "attack", "psr_cap_db")})
        row |= {f"wrong_class_{each['class']}": each["wrong"] for each in same if each["class"] != ALL}
    evasion = [c.MODEL, c.LISTENER, c.ATTACK, c.CAP, c.WINDOWS, *c.NO_CLASS, c.WRONG]
    evasion += [Column(f"Class {number}", f"wrong_class_{number}", ".0%") for number in range(len(labels))]
    evasion.append(Column("Wrong by vote", "wrong_by_vote", ".0%"))
    evasion.append(Column("Bursts left to generator", "bursts_to_generator", "d", optional=True))
    costs = [c.MODEL, c.ATTACK, c.CAP, c.PSR, c.OUT_OF_BAND, Column("Peak to average (dB)", "papr_db", ".1f")]
    costs += [Column("Eb/N0 lost (dB)", "ebn0_loss_db", ".2f"), _BER, Column("Bursts lost", "bursts_lost", "d")]
    names = "; ".join(f"class {number}: {label}" for number, label in enumerate(labels)) + "."
    loss = "Eb/N0 lost is at a BER of 1e-3, the perturbation's own transmit power included."
    sections: list[Table | Picture] = [
        Table("summary", f"Evasion at {snr:g} dB SNR", evasion, summary, names, True),
        Table("link", "Cost to the link", costs, direct(summary), loss, True),
        *_psr_needed(summary),
        *against_psr("wrong-psr", f"Evasion against PSR, at {snr:g} dB SNR", direct(summary), c.WRONG),
        *against_psr("classes-psr", "The same, class by class", direct(at_snr), c.WRONG, labels),
        *against_snr("wrong-snr", "Evasion against SNR", direct(pooled), c.WRONG),
        *against_snr("ber", "The link against SNR", direct(pooled), _BER, "A logarithmic axis omits a BER of 0."),
    ]
    introduction = (
        f"Over the air, simulated by {channel}: the listener adds its own noise and carrier error and cuts its own "
        "windows. 'noise' and 'decoy' are controls of equal power that know nothing of the model; 'ridge' is a "
        "classical listener. A window with no signal or a foreign one is counted apart, and never as a wrong class. "
        "Intervals (95%) count bursts, not windows."
    )
    return Report("Attacks over the air", introduction, sections, rows)

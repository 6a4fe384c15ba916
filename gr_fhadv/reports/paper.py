"""The report of `fhadv reproduce`: our figures beside the paper's."""

from collections.abc import Sequence
from functools import partial

from gr_fhadv.evaluation.paper import FAIR_BASELINE, SWEEP_SNR_DB, TABLES
from gr_fhadv.evaluation.rows import ALL, NO_ATTACK, Row
from gr_fhadv.reports import columns as c
from gr_fhadv.reports.charts import Panel, bars, lines
from gr_fhadv.reports.columns import values, where
from gr_fhadv.reports.curves import without_attack
from gr_fhadv.reports.layouts import DIGITAL_NOTE
from gr_fhadv.reports.report import Picture, Report, file_names
from gr_fhadv.reports.style import styles
from gr_fhadv.reports.tables import Column, Table

FILES = file_names(("table3", "table4", "table5", "shares"), [f"figure{number}" for number in range(2, 7)])


def paper_report(rows: Sequence[Row], sweep: Sequence[Row], quick: bool) -> Report:
    """rows, sweep: as `evaluation.paper.reproduce` gives them."""
    attacked = [row for row in where(rows, snr_db=ALL) if row["attack"] != NO_ATTACK]
    curves, order = [row for row in rows if row["snr_db"] != ALL], styles(values(rows, "attack"))
    actc, acac = Column("ACTC", "actc_over_all", ".1%"), Column("ACAC", "acac_over_all", ".1%")
    columns = [c.ATTACK, c.WINDOWS]
    for ours, name in ((c.ASR, "asr"), (actc, "actc"), (acac, "acac"), (c.ATC, "atc_seconds"), (c.SSIM, "ssim")):
        columns += [ours, Column("paper", f"paper_{name}", ours.form)]
    columns += [c.PSR, c.CHANGED, c.TIMEOUTS, *c.FAILURES]
    panels = [Panel(name, c.ACCURACY, where(curves, model=name)) for name in TABLES]
    unlike = [row | {"unlike": 1 - row["ssim"]} for row in attacked]  # SSIMs this near 1 would look alike as bars
    sections: list[Table | Picture] = [
        *(
            Table(f"table{number}", f"Table {number}: {name}", columns, where(attacked, model=name), printed=True)
            for number, name in enumerate(TABLES, 3)
        ),
        *without_attack("figure2", "Figure 2: accuracy on clean data", curves),
        Picture("figure3", "Figure 3: accuracy under attack", partial(lines, c.SNR, panels, order)),
        Picture("figure4", "Figure 4: confidences", partial(bars, attacked, [actc, acac], order)),
        Picture("figure5", "Figure 5: time for each success", partial(bars, attacked, [c.ATC], order, True)),
        Picture(
            "figure6",
            "Figure 6: structural similarity",
            partial(bars, unlike, [Column("1 - SSIM", "unlike", ".3f")], order),
            "Shorter is more similar.",
        ),
        Table(
            "shares",
            f"The share of features that a step moves (vtcnn2, {SWEEP_SNR_DB:g} dB SNR)",
            [Column("Share", "attack"), c.WINDOWS, c.ASR, c.ATC, c.PSR, c.SSIM, c.CHANGED],
            sweep,
            printed=True,
        ),
    ]
    introduction = (
        f"{'A small part of the' if quick else 'The whole'} test set of Zhu, Li and Wei (Sensors 24(21):7070, 2024), "
        f"drawn anew; NT-JSMA runs on a subsample and for at most {where(attacked, attack='nt-jsma')[0]['step_cap']} "
        f"steps. Every attack has a PSR cap of {attacked[0]['psr_cap_db']:g} dB. ACAC and ACTC divide by all windows, "
        "as Eqs. 18-19 do. A window here is 65,536 samples, so Figure 2 is not the paper's experiment. "
        f"The paper's baselines take fewer steps than BPNT-JSMA, and no dither; {FAIR_BASELINE} has the same of both, "
        "so compare ASRs with that row. "
    )
    return Report("The paper, rerun", introduction + DIGITAL_NOTE, sections, [*rows, *sweep])

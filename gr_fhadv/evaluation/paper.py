"""The paper's Tables 3 to 5 (Zhu, Li and Wei, Sensors 24(21):7070, 2024, CC BY 4.0), and our rerun of them."""

from collections.abc import Sequence
from dataclasses import replace

from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.methods.bpnt_jsma import BPNTJSMA
from gr_fhadv.attacks.methods.nt_jsma import NTJSMA
from gr_fhadv.attacks.settings import make_attack
from gr_fhadv.datasets.generated import PAPER_SNRS, WindowSet
from gr_fhadv.evaluation.digital import DigitalSweep
from gr_fhadv.evaluation.rows import ALL, NO_ATTACK, Row
from gr_fhadv.evaluation.runner import Runner
from gr_fhadv.evaluation.samples import generated_samples
from gr_fhadv.models.store import load_model

COLUMNS = ("paper_asr", "paper_actc", "paper_acac", "paper_atc_seconds", "paper_ssim")
_PERCENT = (100, 100, 100, 1, 100)
TABLES = {
    "vtcnn2": {
        "fgsm": (60.09, 4.13, 48.30, 0.0017, 57.87),
        "i-fgsm": (69.31, 2.56, 58.26, 0.0116, 64.49),
        "mi-fgsm": (68.44, 2.70, 57.27, 0.0125, 70.10),
        "pgd": (74.56, 1.83, 63.98, 0.0127, 75.03),
        "nt-jsma": (83.33, 0.85, 79.37, 0.1061, 81.34),
        "bpnt-jsma": (84.76, 0.72, 80.14, 0.0706, 88.12),
    },
    "cldnn": {
        "fgsm": (59.53, 4.18, 48.31, 0.0034, 58.63),
        "i-fgsm": (72.69, 2.01, 63.18, 0.0227, 63.62),
        "mi-fgsm": (70.15, 2.35, 60.59, 0.0244, 70.28),
        "pgd": (78.44, 1.30, 69.84, 0.0252, 76.96),
        "nt-jsma": (84.59, 0.69, 81.40, 0.1451, 83.85),
        "bpnt-jsma": (85.49, 0.61, 82.53, 0.0893, 92.46),
    },
    "resnet": {
        "fgsm": (62.07, 4.17, 45.01, 0.0015, 51.30),
        "i-fgsm": (71.97, 2.43, 56.68, 0.0103, 60.12),
        "mi-fgsm": (71.49, 2.49, 56.32, 0.0103, 67.06),
        "pgd": (77.90, 1.59, 63.79, 0.0110, 75.72),
        "nt-jsma": (85.69, 0.74, 80.77, 0.2644, 83.66),
        "bpnt-jsma": (86.03, 0.79, 80.09, 0.1995, 90.72),
    },
}
AS_PRINTED = "bpnt-jsma (paper preset)"
# The paper's baselines take 20 steps without dither. This one has BPNT-JSMA's own steps, rounds and dither.
FAIR_BASELINE = "l2-pgd"
FRACTIONS = (0.005, 0.02, 0.08, 0.25, 1.0)
SWEEP_SNR_DB = 10.0


def on_test_windows(
    runner: Runner,
    attacks: Sequence[tuple[str, Attack | None]],
    per_class: int,
    snrs: Sequence[float] = PAPER_SNRS,
    networks: Sequence[str] = tuple(TABLES),
) -> list[Row]:
    """Rows for (name, attack) pairs, on the paper's first `per_class` test windows of each class and SNR."""
    sets = [replace(WindowSet.paper("test"), snrs=(snr,), per_cell=per_class) for snr in snrs]
    models = [load_model(name, runner.team.device) for name in networks]
    return DigitalSweep(models, attacks, generated_samples(sets)).run(runner)


def reproduce(runner: Runner, quick: bool) -> tuple[list[Row], list[Row]]:
    """Rows for the tables and figures, and rows for the sweep of BPNT-JSMA's 8%."""
    snrs = PAPER_SNRS[::3] if quick else PAPER_SNRS
    attacks: list[tuple[str, Attack | None]] = [(NO_ATTACK, None)]
    attacks += [(name, make_attack(name)) for name in (*TABLES["vtcnn2"], FAIR_BASELINE) if name != "nt-jsma"]
    attacks.append((AS_PRINTED, BPNTJSMA(preset="paper")))
    rows = on_test_windows(runner, attacks, 2 if quick else WindowSet.paper("test").per_cell, snrs)
    rows += on_test_windows(runner, [("nt-jsma", NTJSMA())], 1, snrs[::2] if quick else snrs)
    for row in rows:
        printed = TABLES[row["model"]].get(row["attack"].removesuffix(" (paper preset)"))
        if printed and row["snr_db"] == ALL:
            row |= {name: value / unit for name, value, unit in zip(COLUMNS, printed, _PERCENT, strict=True)}
    shares = [(f"{fraction:.1%}", BPNTJSMA(fraction=fraction)) for fraction in FRACTIONS]
    sweep = on_test_windows(runner, shares, 2 if quick else 20, [SWEEP_SNR_DB], ["vtcnn2"])
    return rows, [row for row in sweep if row["snr_db"] == ALL]

"""Names and default budgets, apart from the attacks so that help texts need no torch."""

DIGITAL_METHODS = ("fgsm", "i-fgsm", "mi-fgsm", "pgd", "nt-jsma", "bpnt-jsma")
CONTROLS = ("noise", "decoy")
METHODS = (*DIGITAL_METHODS, "generator", *CONTROLS)
DEFAULT_PSR_DB = -10.0
OVER_AIR_PEAK = 1.4  # largest perturbation amplitude, relative to the signal's RMS
PRESETS = ("default", "spectral", "refreshed", "paper")  # of bpnt-jsma

"""Names and default budgets, apart from the attacks so that help texts need no torch."""

DIGITAL_METHODS = ("fgsm", "i-fgsm", "mi-fgsm", "pgd", "nt-jsma", "bpnt-jsma")
CONTROLS = ("noise", "decoy")
METHODS = (*DIGITAL_METHODS, "generator", *CONTROLS)
DIGITAL_PSR_DB = -17.5
OVER_AIR_PSR_DB = -10.0
OVER_AIR_PEAK = 1.0  # largest perturbation amplitude, relative to the signal's RMS

"""Frequency-hopping signals, RF classifiers and adversarial perturbations for GNU Radio."""

from gr_fhadv._lazy import lazy_attributes

__version__ = "0.1.0"

__getattr__ = lazy_attributes(
    __name__,
    {
        "FhadvError": "errors",
        "HopPlan": "waveform.plan",
        "as_model": "models.adapter",
        "load_model": "models.store",
        "open_recording": "recording.reader",
        **dict.fromkeys(["attacks", "blocks", "evaluation", "models", "recording", "training", "waveform"], ""),
    },
)

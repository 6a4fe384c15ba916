"""Metrics, sweeps and reports."""

from gr_fhadv._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "DigitalSweep": "digital",
        "OverAirSweep": "over_air",
        "Runner": "runner",
        "score_capture": "score",
        "ssim": "metrics",
    },
)

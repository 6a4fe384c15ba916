"""Front end, presence detector, networks, and classification of streams."""

from gr_fhadv._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "Model": "base",
        "StreamClassifier": "classifier",
        "Verdict": "classifier",
        "as_model": "adapter",
        "classify_recording": "classifier",
        "load_model": "store",
        "save_model": "store",
    },
)

"""Training of classifiers, hardened classifiers and perturbation generators."""

from gr_fhadv._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "Recipe": "loop",
        "capture_data": "data",
        "generated_data": "data",
        "train_classifier": "classifier",
        "train_generator": "generator",
    },
)

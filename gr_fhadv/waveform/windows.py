"""The import path that release 0.1.0's manual gives for these two; they live in `gr_fhadv.datasets`."""

from gr_fhadv.datasets.generated import WindowSet, take

__all__ = ["WindowSet", "take"]

"""The import path that the manual gives for these two; they live in `gr_fhadv.datasets`."""

from gr_fhadv.datasets.generated import WindowSet, take

__all__ = ["WindowSet", "take"]

"""Compiling, starting and stopping flowgraphs; Companion; checks of the install."""

from gr_fhadv._lazy import lazy_attributes

__getattr__ = lazy_attributes(__name__, {"run": "supervise"})

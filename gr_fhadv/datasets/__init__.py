"""Labelled windows to train and evaluate on: generated, cut from captures, or read from arrays."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

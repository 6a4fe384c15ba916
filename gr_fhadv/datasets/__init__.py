"""Labelled windows to train and evaluate on: generated, cut from captures, or stored as shards."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

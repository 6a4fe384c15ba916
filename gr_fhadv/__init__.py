"""Frequency-hopping signals, RF classifiers and adversarial perturbations for GNU Radio."""

import warnings

import lazy_loader

# Debian's older matplotlib hides the 3D toolkit of a newer one in a venv. We draw nothing in 3D.
warnings.filterwarnings("ignore", "Unable to import Axes3D")

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The one owner of a digital attack's limits: power, epsilon and mask."""

import math

import torch
from torch import Tensor

_ROUNDING = 2.5e-7  # twice float32's relative step: adding a perturbation may not round past its budget
_SLACK = 1e-5  # of the amplitude that the PSR allows, for the rounding in a projection


def features_of(iq: Tensor) -> Tensor:
    """complex [rows, n] as real [rows, 2n], in the same memory. A feature is one I or Q value."""
    return torch.view_as_real(iq).flatten(1)


def iq_of(features: Tensor) -> Tensor:
    """The inverse of `features_of`."""
    return torch.view_as_complex(features.unflatten(1, (-1, 2)))


def energy_of(features: Tensor) -> Tensor:
    """[rows, features] to float64 [rows]. Short partial sums keep float32's error near one rounding."""
    pieces = math.gcd(features.shape[1], 512)
    norms = torch.linalg.vector_norm(features.view(len(features), pieces, -1), dim=2)
    return torch.sum(norms.double().square(), 1)


def energy_allowed(psr_db: float | None, reference: Tensor, energy: Tensor) -> Tensor:
    """float64 [rows], for windows of this `energy` whose clean signal has the energy `reference`."""
    if psr_db is None:
        return torch.full_like(energy, math.inf)
    room = (reference * 10 ** (psr_db / 10)).sqrt() * (1 - _SLACK) - _ROUNDING * energy.sqrt()
    return room.clamp_min(0).square()


class Budget:
    """What may be added to the windows `iq`, complex [rows, n].

    energy: [rows]. epsilon: [rows, 1], the largest change to one feature. mask: bool [rows, n], what may change.
    """

    def __init__(self, iq: Tensor, energy: Tensor, epsilon: Tensor, mask: Tensor | None) -> None:
        clean = features_of(iq)
        largest = torch.maximum(clean.amax(1, keepdim=True), -clean.amin(1, keepdim=True))
        self.energy, self.epsilon = energy, (epsilon * (1 - _ROUNDING) - _ROUNDING * largest).clamp_min(0)
        self._bounded = bool(self.epsilon.isfinite().any())
        self._free = None if mask is None else mask.repeat_interleave(2, 1).float()

    def masked(self, rows: Tensor, features: Tensor) -> Tensor:
        """Zero, in place, the features that these rows may not change."""
        return features if self._free is None else features.mul_(self._free[rows])

    def clip(self, rows: Tensor, delta: Tensor) -> Tensor:
        """Hold [rows, features] to epsilon and mask, in place, and return its energy [rows]."""
        if self._bounded:
            epsilon = self.epsilon[rows]
            torch.maximum(torch.minimum(delta, epsilon, out=delta), -epsilon, out=delta)
        return energy_of(self.masked(rows, delta))

    def project(self, rows: Tensor, delta: Tensor) -> Tensor:
        """As `clip`, and then scale down what has too much power."""
        energy, most = self.clip(rows, delta), self.energy[rows]
        if (over := energy > most).any():
            delta *= torch.where(over, most / energy, 1).sqrt().float()[:, None]
        return torch.minimum(energy, most)

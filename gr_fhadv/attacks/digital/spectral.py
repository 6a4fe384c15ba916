"""A digital attack's search on short FFTs of the window, where it needs fewer and cheaper steps."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeGuard

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.budget import features_of, iq_of
from gr_fhadv.attacks.digital.search import Search
from gr_fhadv.attacks.dither import dithered_logits, logits_from_power
from gr_fhadv.attacks.problem import Problem
from gr_fhadv.models.base import Model, SpectrogramModel
from gr_fhadv.models.front_end import BINS

_FFT = 256


def reads_spectra(model: Model) -> TypeGuard[SpectrogramModel]:
    """Whether the model's front end cuts blocks that do not overlap, and so can read their FFTs as they are."""
    if not isinstance(model, SpectrogramModel):
        return False
    return model.front_end.settings.overlap == 1 and model.front_end.settings.fft >= BINS + 2


class SpectralView(Model):
    """A model as a function of cells: the orthonormal FFTs of consecutive blocks, complex [batch, blocks x bins].

    A front end that cuts the same blocks reads the cells as they are, and only the bins that it sees are kept.
    """

    def __init__(self, model: Model) -> None:
        self._fft, first, count = min(_FFT, model.window), 0, min(_FFT, model.window)
        direct = model if reads_spectra(model) else None
        if direct:
            settings = direct.front_end.settings
            self._fft, first, count = settings.fft, settings.first_bin - 1, BINS + 2
        self._blocks = math.ceil(model.window / self._fft)
        super().__init__(self._blocks * count, model.labels)
        self._model, self._direct = model, direct
        self._bins = torch.arange(first, first + count, device=model.device) % self._fft
        self.thread_safe = getattr(model, "thread_safe", False)

    def _in_blocks(self, values: Tensor) -> Tensor:
        missing = -values.shape[1] % self._fft
        return (functional.pad(values, (0, missing)) if missing else values).reshape(len(values), -1, self._fft)

    def problem_for(self, problem: Problem) -> Problem:
        spectra = torch.fft.fft(self._in_blocks(problem.iq), norm="ortho")
        cells = spectra.gather(2, self._bins.expand(*spectra.shape[:2], -1)).flatten(1)
        mask = problem.mask
        if mask is not None:
            mask = self._in_blocks(mask).any(2).repeat_interleave(len(self._bins), 1)
        return replace(problem, model=self, iq=cells, mask=mask)

    def samples(self, cells: Tensor) -> Tensor:
        """complex [batch, the model's window]."""
        spectra = cells.new_zeros(len(cells), self._blocks, self._fft)
        spectra[..., self._bins] = cells.unflatten(1, (self._blocks, -1))
        samples: Tensor = torch.fft.ifft(spectra, norm="ortho")
        return samples.flatten(1)[:, : self._model.window]

    def forward(self, iq: Tensor, strength: float = 0.0, seed: int = 0) -> Tensor:
        if self._direct is None:
            return dithered_logits(self._model, self.samples(iq), strength, seed)
        spectra = iq.unflatten(1, (self._blocks, -1))
        if self._model.window % self._fft:
            spectra = spectra[:, :-1]
        return logits_from_power(self._direct, self._direct.front_end.power_from_spectra(spectra), strength, seed)


dithered_logits.register(SpectralView, SpectralView.forward)


def search_on_spectra(problem: Problem, new: Callable[[Problem], Search], run: Callable[[Problem], Search]) -> Search:
    """`run` a search on the view. A win must hold on the samples, so a `new` search wins back what is lost there."""
    on_samples, view = new(problem), SpectralView(problem.model)
    on_spectra = run(view.problem_for(problem))
    delta = features_of(view.samples(iq_of(on_spectra.delta)).contiguous())
    return on_samples.resume(delta, on_spectra.steps, on_spectra.stuck)

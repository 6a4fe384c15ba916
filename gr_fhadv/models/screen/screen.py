"""The path from samples to logits and findings, for a model with a hop plan."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.compute import rows_per_batch
from gr_fhadv.models.base import Model, SpectrogramModel
from gr_fhadv.models.front_end import BINS, power_of
from gr_fhadv.models.presence import normalised
from gr_fhadv.models.screen import interference
from gr_fhadv.models.screen.check import Finding, check_hops
from gr_fhadv.models.screen.view import Array, HopView, Picture
from gr_fhadv.waveform.channel import unit_noise
from gr_fhadv.waveform.plan import HopPlan

_SAFE_POWER = 1e-18, 1e24  # of a bin: beyond these, single precision fails in the steps that follow
_SAMPLES_A_FRAME = 128  # a frame of a network's picture takes about as much cache as so many samples do


def in_batches(network: Callable[[Tensor], Tensor], rows: Tensor, size: int) -> Tensor:
    """Run a network on as many `rows`, each as large as `size` samples, as suit the device at a time."""
    # Without gradients, half as many rows again fit in the cache.
    return torch.cat([network(part) for part in rows.split(3 * rows_per_batch(size, rows.device) // 2)])


class Screen:
    """`classes` are those of the plan whose bands the samples hold."""

    def __init__(self, model: Model, plan: HopPlan, classes: Sequence[int]) -> None:
        self._model = model
        self._view = view = HopView(plan, model.sample_rate or plan.sample_rate, classes)
        self._overlap = 0  # the network's own, if it can read the view's spectrogram
        if isinstance(model, SpectrogramModel):
            own = model.front_end.settings
            inside = 0 <= own.first_bin - view.first_bin <= view.bins - BINS
            if inside and own.fft == view.fft == view.stride and own.window == model.presence_span:
                self._overlap = own.overlap

    def _look(self, iq: Tensor) -> tuple[Tensor, Tensor, Picture]:
        step = self._overlap or 1
        spectra = self._view.spectra(iq, self._view.stride // step)
        squares = torch.view_as_real(spectra).square()
        power = squares[..., 0] + squares[..., 1]  # faster than `power_of` on this layout
        return spectra, power, self._view.picture(spectra[:, ::step].contiguous(), power[:, ::step])

    def __call__(self, spans: Tensor) -> tuple[Tensor, Array]:
        """complex64 [batch, n] to the logits of every window, and a `Finding` for each of the batch.

        A row that is not finite has logits of NaN.
        """
        view, model, count = self._view, self._model, spans.shape[1]
        iq = functional.pad(spans, (0, model.presence_span - count)) if count < model.presence_span else spans
        spectra, power, picture = self._look(iq)

        strongest, finite = picture.parts.max((1, 2)), None
        extreme = ~((strongest > _SAFE_POWER[0]) & (strongest < _SAFE_POWER[1]))
        if extreme.any() and torch.view_as_real(iq[extreme]).any():
            finite = iq.isfinite().all(1)
            iq = torch.where(torch.from_numpy(extreme).to(iq.device)[:, None] | ~finite[:, None], normalised(iq), iq)
            spectra, power, picture = self._look(iq)

        steady = picture.steady
        for _ in range(2):  # a tone may hide a weaker one beside it
            if not (tones := interference.find_tones(view, picture)):
                break
            windows = list(iq)
            for row, frequency in tones:
                windows[row] = interference.without_tone(view, windows[row], frequency)
            spectra, power, picture = self._look(iq := torch.stack(windows))

        findings, bursts = check_hops(view, picture, steady), interference.noise_bursts(picture)
        findings[(findings > Finding.FOREIGN) & (bursts > interference.DROWNING_BURST)] = Finding.FOREIGN
        if (uneven := (findings > Finding.FOREIGN) & (bursts > interference.MISLEADING_BURST)).any():
            iq = iq.clone()
            for row in np.flatnonzero(uneven):
                iq[row] = interference.with_even_noise(view, iq[row], picture.floor[row])
            spectra, power, _ = self._look(iq)

        logits = self._logits(iq[:, :count], spectra, power, picture.noise)
        if finite is not None:
            logits = logits.masked_fill(~finite.repeat_interleave(count // model.window)[:, None], torch.nan)
        return logits, findings

    def _logits(self, iq: Tensor, spectra: Tensor, power: Tensor, noise: Array) -> Tensor:
        model = self._model
        if not (self._overlap and isinstance(model, SpectrogramModel)):
            return in_batches(model, iq.reshape(-1, model.window), model.window)
        first, dc = model.front_end.settings.first_bin - self._view.first_bin, model.front_end.dc_bins
        band, power = spectra[..., first : first + BINS], power[..., first : first + BINS]
        power[..., dc] = power_of(band[..., dc] - band[..., dc].mean(1, keepdim=True))
        heard = self._view.heard
        unheard = [column for column in range(BINS) if not heard.start <= first + column < heard.stop]
        if unheard and len(self._view.classes) < len(model.labels):
            # A network expects noise in every band, also in one that the capture does not hold.
            filling = power_of(unit_noise(power.shape[1] * len(unheard), 0)).view(-1, len(unheard))
            power[..., unheard] = (torch.from_numpy(noise)[:, None, None] * filling).to(power.device)
        return in_batches(model.read_power, power, model.frames * _SAMPLES_A_FRAME)

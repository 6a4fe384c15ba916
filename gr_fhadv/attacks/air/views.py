"""Two ways from a perturbation's cells, through a channel, to a model's logits.

`SampleView` makes every sample, and serves any model. `BandView` makes only those that one band needs, and turns
them straight into the spectrogram that our own networks read.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.air.cells import CellGrid, interleaved, tones_of
from gr_fhadv.attacks.air.scene import Scene
from gr_fhadv.attacks.dither import dithered_logits, logits_from_power
from gr_fhadv.models.base import Model, SpectrogramModel
from gr_fhadv.models.front_end import BINS
from gr_fhadv.waveform.channel import Channel, unit_noise
from gr_fhadv.waveform.impairments import busy
from gr_fhadv.waveform.modulation import tone

_BAND_ROOM = 1.25  # band rate over band width: room for a carrier error and the skirts of the listener's FFT bins
_HOLD = 2  # our front end averages over two frames, and finer changes won no more often
_HANN_WIDTH = 1.5  # the noise bandwidth of a Hann window, in bins


class Cut(NamedTuple):
    """How one listener cuts windows: `len(classes)` in a row from sample `shift` on, of which `kept` are judged.

    classes: [windows], the plan's class in each, for its band.
    """

    shift: int
    classes: Tensor
    kept: Tensor


class SampleView:
    """Blocks are complex [n, step] at the plan's own rate. `window` is the model's, in these samples.

    hold: frames over which the optimiser keeps a cell's value.
    """

    hold = 1

    def __init__(self, model: Model, grid: CellGrid) -> None:
        self.grid, self.step, self.window = grid, grid.step, model.window
        self.rate = grid.plan.sample_rate
        self._pool = torch.zeros(0, dtype=torch.complex64)

    def zero_hz(self, label: int) -> float:
        """The frequency of the plan that lies at 0 Hz in this view's samples of a class."""
        return 0.0

    def signal(self, scene: Scene) -> Tensor:
        return scene.blocks

    def synthesise(self, cells: Tensor, scene: Scene) -> Tensor:
        """complex [n + 1, width] to blocks."""
        return self.grid.synthesise(cells, scene.classes, scene.first)

    def _noise(self, count: int, rng: np.random.Generator, device: torch.device) -> Tensor:
        """Unit noise, cut from a pool: drawing it anew would cost as much as the model."""
        if len(self._pool) < 2 * count:
            self._pool = unit_noise(3 * count, count).to(device)
        return self._pool[int(rng.integers(len(self._pool) - count)) :][:count]

    def logits(
        self, model: Model, sent: Tensor, channel: Channel, cut: Cut, dither: float, rng: np.random.Generator
    ) -> Tensor:
        """[kept windows, classes], for blocks `sent` through `channel`."""
        count = len(cut.classes) * self.window
        # These three cost half the time, and a window is too short to show them.
        channel = replace(channel, clock_ppm=0, linewidth_hz=0, bits=0)
        heard = channel(sent.flatten(), self._noise(count, rng, sent.device), start=cut.shift, count=count)
        strength = dither if isinstance(model, SpectrogramModel) else 0  # the samples have their noise already
        return dithered_logits(model, heard.view(-1, self.window)[cut.kept], strength, int(rng.integers(1 << 32)))


class BandView(SampleView):
    """Blocks hold the band of their own class alone, in `step` samples: 2 MS/s for the paper's plan.

    Carrier error, fading and the listener's FFT are one matrix. Noise and other emitters are added to its bins.
    """

    def __init__(self, model: Model, grid: CellGrid, step: int) -> None:
        super().__init__(model, grid)
        self.step, self.window, self.rate = step, model.window * step // grid.step, self.rate * step / grid.step
        self.hold = math.gcd(_HOLD, grid.window_frames)
        self._below = (step - grid.width) // 2  # unused cells under the band

    def zero_hz(self, label: int) -> float:
        return float(self.grid.first_hz[label] - self._below * self.rate / self.step)

    def signal(self, scene: Scene) -> Tensor:
        samples, classes = scene.blocks.flatten(), scene.classes[:-1]
        narrow = samples.new_zeros(len(classes), self.step)
        for label in classes[scene.signal[:, 0] > 0].unique().tolist():
            down = tone(-self.zero_hz(label) / self.grid.plan.sample_rate, scene.first * self.grid.step, len(samples))
            spectrum = torch.fft.fft(samples * torch.from_numpy(down).to(samples.device), norm="forward")
            band = torch.fft.ifft(spectrum[: narrow.numel()], norm="forward").view_as(narrow)
            narrow = torch.where((classes == label)[:, None], band, narrow)
        return narrow

    def synthesise(self, cells: Tensor, scene: Scene) -> Tensor:
        return tones_of(functional.pad(cells, (self._below, self.step - self.grid.width - self._below)))

    def _transform(self, channel: Channel, bins_hz: NDArray[Any], size: int, label: int) -> NDArray[Any]:
        """Real [2 * size, 2 * BINS]: from interleaved samples to all bins' I and then all bins' Q."""
        sent_hz = bins_hz - channel.offset_hz
        cycles, time = (sent_hz - self.zero_hz(label)) / self.rate, np.arange(size)[:, None]
        gains = channel.response(sent_hz) * ((cycles > 0) & (cycles < 1))
        matrix = np.sin(np.pi * time / size) ** 2 * (2 / size) * np.exp(-2j * np.pi * time * cycles) * gains
        return np.block([matrix.real, matrix.imag, -matrix.imag, matrix.real]).reshape(2 * size, -1).astype(np.float32)

    def _background(self, channel: Channel, bins_hz: NDArray[Any], seconds: NDArray[Any]) -> tuple[Tensor, Tensor]:
        """The steady tones in each bin [2 * BINS], and the RMS of the noise in the FFTs at these times [FFTs, 1]."""
        width, steady = bins_hz[1] - bins_hz[0], np.zeros(2 * BINS)
        for hz, amplitude in channel.tones:
            apart = (hz - bins_hz) / width
            steady[:BINS] += abs(amplitude) * (np.sinc(apart) + (np.sinc(apart - 1) + np.sinc(apart + 1)) / 2)
        noise = np.full(len(seconds), 10 ** (-channel.snr_db / 10))
        if channel.noise_burst_db > -math.inf:
            on = busy(seconds / channel.noise_burst_seconds, channel.noise_burst_share, channel.seed)
            noise += on * 10 ** (channel.noise_burst_db / 10)
        rms = np.sqrt(noise * _HANN_WIDTH * width / channel.sample_rate)[:, None]
        level = math.sqrt(channel.signal_power)
        return torch.from_numpy(level * steady).float(), torch.from_numpy(level * rms).float()

    def logits(
        self, model: Model, sent: Tensor, channel: Channel, cut: Cut, dither: float, rng: np.random.Generator
    ) -> Tensor:
        assert isinstance(model, SpectrogramModel)
        settings, device = model.front_end.settings, sent.device
        size, stride = (count * self.step // self.grid.step for count in (settings.fft, model.front_end.stride))
        windows = sent.flatten()[cut.shift : cut.shift + len(cut.classes) * self.window].view(-1, self.window)
        windows = windows if cut.kept.all() else windows[cut.kept]
        frames = interleaved(channel.amplify(windows))
        whole = size == stride and not self.window % size  # then a view will do, and its gradient is free
        frames = frames.unflatten(1, (-1, 2 * size)) if whole else frames.unfold(1, 2 * size, 2 * stride)

        bins_hz = (settings.first_bin + np.arange(BINS)) * (self.rate / size)
        labels, which = cut.classes[cut.kept].unique(return_inverse=True)
        transforms = np.stack([self._transform(channel, bins_hz, size, label) for label in labels.tolist()])
        count = len(frames) * frames.shape[1]
        steady, rms = self._background(channel, bins_hz, np.arange(count) * (stride / self.rate))
        noise = interleaved(self._noise(count * BINS, rng, device).view(count, BINS)).view(len(frames), -1, 2 * BINS)
        bins = torch.addcmul(steady.to(device), noise, rms.to(device).view(len(frames), -1, 1))
        bins.baddbmm_(frames, torch.from_numpy(transforms).to(device)[which])
        power = _BinPower.apply(bins)  # type: ignore[no-untyped-call]
        return logits_from_power(model, power, dither, int(rng.integers(1 << 32)))


class _BinPower(torch.autograd.Function):
    """[..., 2 * BINS] of I and then Q to power. Autograd's own backward makes five times the passes over memory."""

    @staticmethod
    def forward(ctx: Any, bins: Tensor) -> Tensor:
        ctx.save_for_backward(bins)
        real, imaginary = bins.chunk(2, -1)
        return (real * real).addcmul_(imaginary, imaginary)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> Tensor:
        bins: Tensor = ctx.saved_tensors[0]
        return torch.mul(bins.unflatten(-1, (2, -1)), (2 * slope).unsqueeze(-2)).flatten(-2)


def view_for(model: Model, grid: CellGrid) -> SampleView:
    """The band's view where every member is one of our networks and the plan's lengths allow a lower rate."""
    networks = [member for member in model.members if isinstance(member, SpectrogramModel)]
    lengths = [grid.step, model.window, grid.plan.symbol_samples, *(each.front_end.stride for each in networks)]
    least = grid.step // math.gcd(*lengths)  # with a multiple of this in a block, all stay whole numbers
    step = least * math.ceil(_BAND_ROOM * grid.width / least)
    suits = len(networks) == len(model.members) and step < grid.step
    return BandView(model, grid, step) if suits else SampleView(model, grid)

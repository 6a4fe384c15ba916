"""What the optimiser may change: a stretch of a stream whose data is known, or a hop pattern that carries any."""

import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.air.cells import cross_fade, interleaved, paired
from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.pattern_set import pattern_frames, pattern_lengths
from gr_fhadv.attacks.air.scene import OWN_CHANNEL_LIMIT, Scene, describe_scene
from gr_fhadv.attacks.air.views import SampleView
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.burst import LEAD_SYMBOLS, MAX_PAYLOAD, BurstFormat
from gr_fhadv.waveform.modulation import Samples, coherent_hops, shape
from gr_fhadv.waveform.stream import Burst

_MOST_GROWTH = 2.0  # of a window's amplitude in one step
_OWN_WIDTH = 0.75  # cells from a hop's centre; a channel that lies between two cells owns both
_REACH = 1 / 16  # of a window, by which the start lengthens each hop at each end; twice that fooled fewer


class Space:
    """Real features [windows, features], in units that would fill the budget at an RMS of 1.

    free: bool [frames, cells], those that only the power limits. bound: [windows, features], the most for each.
    """

    scene: Scene
    free: Tensor
    bound: Tensor

    def __init__(self, limits: Limits, view: SampleView) -> None:
        self.limits, self.view = limits, view
        self.unit = math.sqrt(10 ** (limits.psr_db / 10) / (2 * limits.grid.width))  # over the signal's RMS

    def sent(self, features: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The signal and its perturbation, as blocks of the view."""
        raise NotImplementedError

    def gains(self, delta: Tensor, rng: np.random.Generator) -> Tensor:
        """[frames]: the gain that would bring each to the limits."""
        return self.limits.gains(delta, self.scene.signal, _MOST_GROWTH)[:-1]

    def rows(self, real: Tensor, imaginary: Tensor) -> Tensor:
        """Two [frames, cells] as features."""
        return torch.stack([real, imaginary], 2).view(len(real) // self.limits.grid.window_frames, -1)

    def fit(self, features: Tensor, delta: Tensor, rng: np.random.Generator) -> Tensor:
        """Scale `features`, whose samples are `delta`, in place toward the limits."""
        features.view(len(self.free), -1).mul_(self.gains(delta, rng)[: len(self.free), None])
        return features

    def longer_hops(self, rng: np.random.Generator) -> Tensor:
        """Faint tones that begin each hop early and end it late."""
        reach = max(round(self.limits.grid.window_frames * _REACH), 1)
        near = functional.max_pool1d(self.scene.own.T[None].float(), 2 * reach + 1, 1, reach)[0].T[: len(self.free)]
        tones = functional.pad(near, (0, self.free.shape[1] - near.shape[1])) * self.free
        features = self.rows(tones * math.sqrt(2 * self.limits.grid.width), 0 * tones)
        return self.fit(features, self.sent(features, rng)[1], rng)


class StreamSpace(Space):
    """The cells of a scene. The first frames were already sent, as `settled`."""

    def __init__(self, scene: Scene, settled: Tensor, limits: Limits, view: SampleView) -> None:
        super().__init__(limits, view)
        self.scene, self._signal = scene, view.signal(scene)
        changes = scene.open[:-1].clone()
        changes[: len(settled)] = False
        self.free = changes & ~scene.own[:-1]
        bound = torch.where(self.free, math.inf, changes * (OWN_CHANNEL_LIMIT / self.unit))
        self.bound = self.rows(bound, bound)
        self._scale = scene.rms * self.unit
        self._settled = interleaved(functional.pad(settled, (0, 0, 0, len(scene.open) - len(settled))))

    def cells(self, features: Tensor) -> Tensor:
        """complex [frames + 1, width]."""
        values = functional.pad(features.view(len(self.free), -1), (0, 0, 0, 1))
        return paired(torch.addcmul(self._settled, values, self._scale))

    def sent(self, features: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        return self._signal, self.view.synthesise(self.cells(features), self.scene)


class PatternSpace(Space):
    """The lead and one cycle of a hop pattern of unit power, with a new header and payload at every call.

    The signal's own channel has no tones. A last column holds a real gain on the signal, which follows any data.
    Listeners also hear the next cycle begin, with the same features again.
    """

    def __init__(
        self, model: Model, burst_format: BurstFormat, label: int, pattern: int, limits: Limits, view: SampleView
    ) -> None:
        super().__init__(limits, view)
        grid, plan, device = limits.grid, burst_format.plan, model.device
        window, frames, cycle = grid.window_frames, pattern_frames(grid), pattern_lengths(plan)[1]
        rows = math.ceil(frames / window)
        heard = (rows + math.ceil(model.window / plan.window)) * window
        time, period = torch.arange(heard + 1, device=device), max(round(cycle / grid.step), 1)
        self._source = torch.where(time < frames, time, (time - frames) % period + frames - period)

        self._format, self._label, self._pattern = burst_format, label, pattern
        hop = plan.hop_samples(label)
        centres = plan.centres(label)[burst_format.pattern_channels(label, pattern, heard * grid.step // hop + 1)]
        full_rate = self._burst(self._hops(centres, SampleView(model, grid)), np.random.default_rng(0))
        blocks = torch.from_numpy(full_rate[: heard * grid.step]).view(heard, -1).to(device)
        scene = describe_scene(model, grid, blocks, 0, [Burst(0, blocks.numel(), label, 1.0)])
        self._carrier = self._hops(centres, view)

        # A frame is the signal's own wherever it overlaps a hop, on every pass of the cycle.
        columns = torch.from_numpy((centres - grid.first_hz[label]) * grid.step / plan.sample_rate).to(device)
        apart = (columns[:, None] - torch.arange(grid.width, device=device)).abs()
        reached = (
            (time * grid.step + side).clamp(0, blocks.numel() - 1) // hop for side in (1 - grid.step, grid.step - 1)
        )
        visits = torch.stack([apart[hops] < _OWN_WIDTH for hops in reached]).any(0).float()
        own = torch.zeros_like(scene.picture).index_add_(0, self._source, visits)[self._source] > 0
        self.scene = replace(scene, own=own, signal=torch.ones_like(scene.signal))
        stored = (time < frames)[: rows * window, None]
        self.free = functional.pad(self.scene.free[: rows * window] & stored, (0, 1))
        bound = torch.where(self.free, math.inf, 0)
        self.bound = self.rows(torch.cat([bound[:, :-1], stored * (OWN_CHANNEL_LIMIT / self.unit)], 1), bound)

    def _hops(self, centres: NDArray[np.float64], view: SampleView) -> Samples:
        """[hops, samples] of carrier."""
        hop_samples = round(view.rate / self._format.plan.classes[self._label].hop_rate)
        return coherent_hops((centres - view.zero_hz(self._label)) / view.rate, hop_samples).reshape(len(centres), -1)

    def _burst(self, carrier: Samples, rng: np.random.Generator) -> Samples:
        """A real lead, then random symbols, as whitening makes of any payload. A replay may have any phase."""
        hop_symbols = self._format.plan.hop_symbols(self._label)
        levels = rng.choice([-1, 1], max(len(carrier) * hop_symbols, LEAD_SYMBOLS))
        header, payload = self._format.draw(rng, int(rng.integers(MAX_PAYLOAD)) + 1, self._pattern)
        levels[:LEAD_SYMBOLS] = self._format.symbols(header, payload)[:LEAD_SYMBOLS]
        baseband = shape(levels, carrier.shape[1] // hop_symbols)[: carrier.size]
        samples: Samples = carrier.ravel() * np.complex64(np.exp(2j * np.pi * rng.random()))
        samples *= baseband
        return samples

    def parts(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """For each frame heard: complex cells [n + 1, width], and the gain [n + 1, 1]."""
        values = (features * self.unit).view(len(self.free), -1).index_select(0, self._source)
        cells, gains = values.split(2 * self.limits.grid.width, 1)
        return paired(cells), gains[:, :1]

    def sent(self, features: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        count, (cells, gains) = len(self.scene.blocks), self.parts(features)
        signal = torch.from_numpy(self._burst(self._carrier, rng)[: count * self.view.step]).view(count, -1)
        signal = signal.to(features.device)
        tones = interleaved(self.view.synthesise(cells, self.scene))
        return signal, paired(torch.addcmul(tones, cross_fade(gains, self.view.step), interleaved(signal)))

    def gains(self, delta: Tensor, rng: np.random.Generator) -> Tensor:
        """A burst may begin anywhere in a window of the stream, so the windows lie elsewhere at every call."""
        shift = int(rng.integers(self.limits.grid.window_frames))
        return super().gains(delta.roll(shift, 0), rng).roll(-shift)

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
from gr_fhadv.models.front_end import power_of
from gr_fhadv.waveform.burst import LEAD_SYMBOLS, MAX_PAYLOAD, BurstFormat
from gr_fhadv.waveform.modulation import Samples, coherent_hops, shape
from gr_fhadv.waveform.stream import Burst

_MOST_GROWTH = 2.0  # of the amplitude in one step
_OWN_WIDTH = 0.75  # cells from a hop's centre; a channel that lies between two cells owns both
# These two won most often on validation bursts.
_REACH = 0.1  # of a window, by which the start lengthens each hop at each end
_SUPPLY = 1.15  # a pattern's tones over the budget, so that few windows fall short of it


class Space:
    """Real features [rows, features], in units that fill the budget at an RMS of 1. Power moves only within a row.

    A line of features holds the I and Q of each cell, for one or more of the scene's frames.
    source: [frames], the line of each frame. most: [frames, cells, 2], each value's limit over the signal's RMS.
    bound: the limit of each feature. labels: [lines], the class to evade.
    slowest: bool [rows], those that hold a class than which none hops more slowly.
    """

    def __init__(self, scene: Scene, limits: Limits, view: SampleView, source: Tensor, most: Tensor, rows: int) -> None:
        self.scene, self.limits, self.view, self._source = scene, limits, view, source
        unit, most = math.sqrt(10 ** (limits.psr_db / 10) / (2 * limits.grid.width)), most.flatten(1)
        bound = self._by_line(most, "amax")
        # Where a hop begins within a line, only the frames that allow most take part.
        self._scale = unit * ((most > 0) & (most == bound[source]))
        self.bound = (bound / unit).view(rows, -1)
        self.labels = self._by_line(functional.pad(scene.labels, (0, 1), value=-1), "amax")
        rates = most.new_tensor([kind.hop_rate for kind in limits.grid.plan.classes])
        slowest = (rates[scene.classes] == rates.min()) & scene.open.any(1)
        self.slowest = self._by_line(slowest.float(), "amax").view(rows, -1).any(1)

    def _by_line(self, values: Tensor, reduction: str) -> Tensor:
        lines = values.new_zeros(int(self._source.max()) + 1, *values.shape[1:])
        index = self._source.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
        return lines.scatter_reduce_(0, index, values, reduction, include_self=False)

    def _frames(self, features: Tensor) -> Tensor:
        return features.view(len(self.labels), -1).index_select(0, self._source)

    def sent(self, features: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The signal and its perturbation, as blocks of the view."""
        raise NotImplementedError

    def fit(self, features: Tensor, delta: Tensor) -> Tensor:
        """Scale `features`, whose samples are `delta`, in place toward the limits."""
        raise NotImplementedError

    def longer_hops(self, rng: np.random.Generator) -> Tensor:
        """Faint tones that begin each hop early and end it late."""
        grid = self.limits.grid
        reach = max(round(grid.window_frames * _REACH), 1)
        near = functional.max_pool1d(self.scene.own.T[None].float(), 2 * reach + 1, 1, reach)[0].T
        features = torch.zeros_like(self.bound)
        features.view(len(self.labels), -1, 2)[:, : grid.width, 0] = self._by_line(near, "amax")
        features *= self.bound.isinf() * math.sqrt(grid.width)
        return self.fit(features, self.sent(features, rng)[1])


class StreamSpace(Space):
    """The cells of a scene. The first frames were already sent, as `settled`. Each window is a row."""

    def __init__(self, scene: Scene, settled: Tensor, limits: Limits, view: SampleView) -> None:
        most = torch.where(scene.free, math.inf, scene.open * OWN_CHANNEL_LIMIT)
        most[: len(settled)] = 0
        window = limits.grid.window_frames
        changing = most.any(1).nonzero()[:, 0] // window
        first, rows = int(changing[0]), int(changing[-1] - changing[0]) + 1
        source = (torch.arange(len(most), device=most.device) - first * window).clamp(0, rows * window - 1)
        super().__init__(scene, limits, view, source // view.hold, most[..., None].expand(-1, -1, 2), rows)
        self._signal, self._scale = view.signal(scene), self._scale * scene.rms
        self._settled = interleaved(functional.pad(settled, (0, 0, 0, len(most) - len(settled))))
        self._own = slice(first * window, (first + rows) * window)

    def cells(self, features: Tensor) -> Tensor:
        """complex [frames, width]."""
        return paired(torch.addcmul(self._settled, self._frames(features), self._scale))

    def sent(self, features: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        return self._signal, self.view.synthesise(self.cells(features), self.scene)

    def fit(self, features: Tensor, delta: Tensor) -> Tensor:
        gains = self.limits.gains(delta[self._own], self.scene.signal[self._own], _MOST_GROWTH)[1][:, 0]
        features.view(len(self.labels), -1).mul_(gains.view(-1, self.view.hold).amin(1, keepdim=True))
        return features


class PatternSpace(Space):
    """The lead and one cycle of a hop pattern of unit power, with a new header and payload at every call.

    The signal's own channel has no tones. A last cell holds a real gain on the signal, which follows any data.
    Listeners also hear the next cycle begin, with the same features again. They hear it all after the power limit,
    as a stream applies it, so the one row can offer more power where hops are hard to disguise.
    """

    def __init__(
        self, model: Model, burst_format: BurstFormat, label: int, pattern: int, limits: Limits, view: SampleView
    ) -> None:
        self._format, self._label, self._pattern = burst_format, label, pattern
        grid, plan, device = limits.grid, burst_format.plan, model.device
        frames, period = pattern_frames(grid), max(round(pattern_lengths(plan)[1] / grid.step), 1)
        heard = (math.ceil(frames / grid.window_frames) + math.ceil(model.window / plan.window)) * grid.window_frames
        count, hop = heard * grid.step, plan.hop_samples(label)
        centres = plan.centres(label)[burst_format.pattern_channels(label, pattern, count // hop + 1)]
        self._carrier = self._hops(centres, view)
        samples = self._burst(self._hops(centres, SampleView(model, grid)), np.random.default_rng(0))[:count]
        blocks = torch.from_numpy(samples).view(heard, -1).to(device)
        scene = describe_scene(model, grid, blocks, 0, [Burst(0, count, label, 1.0)])

        time = torch.arange(heard + 1, device=device)
        stored = torch.where(time < frames, time, (time - frames) % period + frames - period)
        # A cell is the signal's own if its frame overlaps a hop on that channel, on any pass of the cycle.
        columns = torch.from_numpy((centres - grid.first_hz[label]) * grid.step / plan.sample_rate).to(device)
        taken = ((columns[:, None] - torch.arange(grid.width, device=device)).abs() < _OWN_WIDTH).float()
        early, late = ((time * grid.step + side * (grid.step - 1)).clamp(0, count - 1) // hop for side in (-1, 1))
        own = torch.zeros_like(scene.picture).index_add_(0, stored, taken[early] + taken[late])[stored] > 0
        scene = replace(scene, own=own, signal=torch.ones_like(scene.signal))
        most = torch.zeros(heard + 1, grid.width + 1, 2, device=device)
        most[:, :-1][scene.free], most[:, -1, 0] = math.inf, OWN_CHANNEL_LIMIT
        super().__init__(scene, limits, view, stored // view.hold, most, 1)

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
        samples: Samples = carrier.ravel() * np.complex64(np.exp(2j * np.pi * rng.random()))
        samples *= shape(levels, carrier.shape[1] // hop_symbols)[: carrier.size]
        return samples

    def parts(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """complex cells [frames, width], and the gain [frames, 1]."""
        cells, gains = (self._frames(features) * self._scale).split(2 * self.limits.grid.width, 1)
        return paired(cells), gains[:, :1]

    def sent(self, features: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        (cells, gains), step, window = self.parts(features), self.view.step, self.limits.grid.window_frames
        samples = self._burst(self._carrier, rng)[: len(self.scene.blocks) * step]
        signal = torch.from_numpy(samples).view(-1, step).to(features.device)
        tones = interleaved(self.view.synthesise(cells, self.scene))
        delta = torch.addcmul(tones, cross_fade(gains, step), interleaved(signal))
        # A burst may begin anywhere in a window of the stream, so the windows lie elsewhere at every call.
        shift, power = int(rng.integers(window)), torch.linalg.vecdot(delta, delta) / step
        cut_back = self.limits.fill(power.roll(shift), self.scene.signal).clamp_max(1)
        return signal, paired(delta * cut_back.repeat_interleave(window).roll(-shift)[:, None])

    def fit(self, features: Tensor, delta: Tensor) -> Tensor:
        cells = features.view(len(self.labels), -1)[:, :-2]
        scale = (_SUPPLY * cells.numel()) ** 0.5 / torch.linalg.vector_norm(cells)
        highest = self._by_line(functional.pad(power_of(delta).amax(1), (0, 1)), "amax")
        cells.mul_(torch.minimum(scale.clamp_max(_MOST_GROWTH), self.limits.peak * highest.rsqrt())[:, None])
        return features

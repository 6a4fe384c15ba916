"""Finding a perturbation that survives a channel, with any attack's own step rule."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.listener import Listeners
from gr_fhadv.attacks.air.scene import OWN_CHANNEL_LIMIT, Scene
from gr_fhadv.attacks.problem import input_gradient
from gr_fhadv.attacks.step import AirSizes, Step, StepRule, tangential
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.plan import HopPlan

_DITHER, _DITHER_ENDS = 0.5, 0.7  # its strength at first, and the share of the steps after which it is gone
_MEMORY = 0.75  # weight of earlier listeners in the expected gradient
_ONE_STEP_LISTENERS = 16
_FIRST_ROUND, _JUDGES = 100, 8  # steps that often suffice, and the listeners that must all be fooled then
_MOST_GROWTH = 2.0  # of a window's amplitude in one step


class Optimiser:
    """Runs an attack's own step on the cells, with its gradient averaged over imagined listeners.

    Each window is a row of features that is kept at full power, so a step can only move power about.
    """

    context = 1

    def __init__(self, rule: StepRule, sizes: AirSizes, model: Model, plan: HopPlan, target: int | None) -> None:
        self._rule, self._sizes = rule, sizes
        self._listeners = Listeners(model, plan, target, rule.seed)

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        rule = self._rule
        rng = np.random.default_rng((rule.seed, scene.first % (1 << 62)))
        space = _Space(scene, settled, limits, self._sizes.epsilon, self._sizes.step)
        features, steps = self._best_start(space, rng), rule.steps
        if rule.random_start:
            features = space.clip(features + rule.start(space.stride, features.shape[1]))
        if rule.early_stop and steps >= 3 * _FIRST_ROUND:
            features, steps = self._round(space, features, _FIRST_ROUND, rng), steps - _FIRST_ROUND
            if self._wins_clearly(space, features, rng):
                return space.cells(features)
        return space.cells(self._round(space, features, steps, rng))

    def _round(self, space: "_Space", features: Tensor, steps: int, rng: np.random.Generator) -> Tensor:
        """Steps that shrink to nothing, seen at first through a dither that fades."""
        expected, memory = torch.zeros_like(features), dict[str, Tensor]()
        draws = _ONE_STEP_LISTENERS if steps == 1 else 1
        taken = 0
        for draw in range(steps * draws):
            leaf = features.clone().requires_grad_()
            delta = space.samples(leaf)
            dither = _DITHER * min(max(2 * (1 - taken / steps / _DITHER_ENDS), 0), 1)
            if (heard := self._listeners.hear(space.scene, delta, rng, dither)) is None:
                continue
            gradient = input_gradient(self._listeners.evasion(heard).sum(), leaf)
            expected.mul_(_MEMORY if draws == 1 else 1).add_(gradient)
            if (draw + 1) % draws == 0:
                space.fit(features, delta.detach())
                slope = tangential(expected.clone(), features)
                size = space.stride * (1 - taken / steps)
                step = Step(taken, features, space.epsilon, size, slope.detach, memory)
                features = space.clip(self._rule.propose(step))
                taken += 1
        return space.clip(space.fit(features, space.samples(features)))

    def _wins_clearly(self, space: "_Space", features: Tensor, rng: np.random.Generator) -> bool:
        with torch.no_grad():
            delta, clear = space.samples(features), self._listeners.clear_margin
            hearings = (self._listeners.hear(space.scene, delta, rng) for _ in range(_JUDGES))
            return all(heard and heard.goal.margin(heard.logits).min() > clear for heard in hearings)

    def _best_start(self, space: "_Space", rng: np.random.Generator) -> Tensor:
        """For each class, nothing or longer hops, whichever listeners find more misleading.

        A network's gradient is often dead in empty cells, so steps alone would not find the second.
        """
        scene, longer = space.scene, space.longer_hops()
        gain = torch.zeros(int(scene.labels.max()) + 2, device=longer.device)
        with torch.no_grad():
            for seed in rng.integers(1 << 32, size=3):
                for sign, features in ((1, longer), (-1, 0 * longer)):
                    if heard := self._listeners.hear(scene, space.samples(features), np.random.default_rng(seed)):
                        gain.index_add_(0, heard.goal.labels, sign * (heard.goal.margin(heard.logits) - sign / 2))
        return (longer.view(len(scene.blocks), -1) * (gain[scene.labels] > 0)[:, None]).view(longer.shape)


class _Space:
    """A scene's cells as real features [windows, features], in units that fill the budget at an RMS of 1."""

    def __init__(self, scene: Scene, settled: Tensor, limits: Limits, epsilon: float, stride: float) -> None:
        self.scene, self._limits = scene, limits
        size = math.sqrt(10 ** (limits.psr_db / 10) / (2 * limits.grid.width))
        self._unit = scene.open * scene.rms * size
        self._unit[: len(settled)] = 0
        self._fixed = functional.pad(settled, (0, 0, 0, len(self._unit) - len(settled)))
        bound = torch.where(self._unit > 0, torch.where(scene.own, OWN_CHANNEL_LIMIT / size, math.inf), 0)
        self._bound = self._rows(bound, bound).clamp_max(epsilon)
        self.epsilon, self.stride = (torch.full_like(self._bound[:, :1], size) for size in (epsilon, stride))

    def clip(self, features: Tensor) -> Tensor:
        return torch.clamp(features, -self._bound, self._bound)

    def _rows(self, real: Tensor, imaginary: Tensor) -> Tensor:
        windows = len(self.scene.blocks) // self._limits.grid.window_frames
        return torch.stack([real[:-1], imaginary[:-1]], 2).view(windows, -1)

    def cells(self, features: Tensor) -> Tensor:
        values = torch.view_as_complex(features.view(len(self.scene.blocks), -1, 2))
        return self._fixed + functional.pad(values, (0, 0, 0, 1)) * self._unit

    def samples(self, features: Tensor) -> Tensor:
        return self._limits.grid.synthesise(self.cells(features), self.scene.classes, self.scene.first)

    def fit(self, features: Tensor, delta: Tensor) -> Tensor:
        """Scale `features`, whose samples are `delta`, in place toward the limits."""
        features.view(len(delta), -1).mul_(self._limits.gains(delta, self.scene.signal, _MOST_GROWTH)[:-1, None])
        return features

    def longer_hops(self) -> Tensor:
        """Faint tones that begin each hop early and end it late."""
        reach = max(self._limits.grid.window_frames // 8, 1)
        near = functional.max_pool1d(self.scene.own.T[None].float(), 2 * reach + 1, 1, reach)[0].T
        tones = near * self.scene.free * (self._unit > 0) * math.sqrt(2 * self._limits.grid.width)
        features = self._rows(tones, 0 * tones)
        return self.fit(features, self.samples(features))

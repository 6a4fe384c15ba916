"""Finding a perturbation that survives a channel, with any attack's own step rule."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.listener import Heard, Listeners
from gr_fhadv.attacks.air.scene import Scene
from gr_fhadv.attacks.air.spaces import Space, StreamSpace
from gr_fhadv.attacks.problem import input_gradient
from gr_fhadv.attacks.step import AirSizes, Step, StepRule, tangential
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.plan import HopPlan

# These won most often on validation bursts of `compact`.
_DITHER, _DITHER_ENDS = 0.5, 0.7  # its strength at first, and the share of the steps after which it is gone
_AVERAGED, _FEWEST_AVERAGED = 0.07, 8  # the gradient is a running mean over this share of a round's listeners
_SPREAD_MEMORY = 0.98  # as for Adam's second moment
_REFINING = (0.4, 1e-3)  # the `_Pace` where longer hops look like a slower class, and need only tuning
_EXPLORING = (2.0, 1.0)  # elsewhere false hops must be found
_ROOM_SHARE = (0.2, 0.85)  # of the listeners: while the last on a cable was not clearly fooled, and once it was
_ONE_STEP_LISTENERS = 16
_FIRST_ROUND = 0.2  # of the steps; it settles the easy classes
_LEAST_ROUND = 50  # steps
_JUDGES, _ENOUGH = 12, 0.95  # listeners, and the share of their windows to win clearly, to end after that round


class _Pace(NamedTuple):
    """Each [rows, 1]. size: a factor on the method's step. floor: the least spread, relative to the row's mean."""

    size: Tensor
    floor: Tensor


class Optimiser:
    """Runs an attack's own step on a `Space`, with its gradient averaged over imagined listeners.

    Each row of features is kept at full power, so a step can only move power about.
    """

    context = 1.0

    def __init__(self, rule: StepRule, sizes: AirSizes, model: Model, plan: HopPlan, target: int | None) -> None:
        self._rule, self._sizes = rule, sizes
        self.listeners = Listeners(model, CellGrid(plan, model.device), target)
        self.steps_taken = 0

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        space = StreamSpace(scene, settled, limits, self.listeners.view)
        return space.cells(self.optimise(space, np.random.default_rng((self._rule.seed, scene.first % (1 << 62)))))

    def optimise(self, space: Space, rng: np.random.Generator) -> Tensor:
        """The best features found."""
        rule, steps = self._rule, self._rule.steps
        features = self._best_start(space, rng)
        paces = features.new_tensor([_EXPLORING, _REFINING])[(features.any(1) & ~space.slowest).long()]
        pace = _Pace(*paces.split(1, 1))
        if rule.random_start:
            features += rule.start(self._sizes.step * pace.size, features.shape[1]) * (space.bound > 0)
        if rule.early_stop and (first := round(_FIRST_ROUND * steps)) >= _LEAST_ROUND:
            features, steps = self._round(space, features, pace, first, rng), steps - first
            if self._wins_clearly(space, features, rng):
                return features
        return self._round(space, features, pace, steps, rng)

    def _hear(self, space: Space, features: Tensor, rng: np.random.Generator, room: bool) -> Heard | None:
        with torch.no_grad():
            return self.listeners.hear(space.scene, torch.add(*space.sent(features, rng)), rng, room)

    def _round(self, space: Space, features: Tensor, pace: _Pace, steps: int, rng: np.random.Generator) -> Tensor:
        """Steps that shrink to nothing, seen at first through a dither that fades."""
        expected, spread, memory = torch.zeros_like(features), torch.zeros_like(features), dict[str, Tensor]()
        highest = space.bound.clamp_max(self._sizes.epsilon)
        lowest, draws, taken = -highest, _ONE_STEP_LISTENERS if steps == 1 else 1, 0
        momentum = 1 - 1 / max(_AVERAGED * steps, _FEWEST_AVERAGED) if draws == 1 else 1
        cable_won = False
        for draw in range(steps * draws):
            signal, delta = space.sent(features.requires_grad_(), rng)
            dither = _DITHER * min(max(2 * (1 - taken / steps / _DITHER_ENDS), 0), 1)
            room = rng.random() < _ROOM_SHARE[cable_won]
            if (heard := self.listeners.hear(space.scene, signal + delta, rng, room, dither)) is None:
                continue
            cable_won = cable_won if room else bool(self._clear(heard).all())
            gradient = input_gradient(self.listeners.evasion(heard).sum(), features)
            features = features.detach()
            torch.add(gradient, expected, alpha=momentum, out=expected)
            spread.mul_(_SPREAD_MEMORY).addcmul_(gradient, gradient)
            if (draw + 1) % draws == 0:
                space.fit(features, delta.detach())
                # An empty cell's gradient is small because its amplitude is, so rank each by how sure its sign is.
                sureness = (spread + (pace.floor * spread.mean(1, keepdim=True) + 1e-36)).rsqrt_()
                slope = tangential(expected.clone(), features).mul_(sureness)
                size = pace.size * (self._sizes.step * (1 - taken / steps))
                features = self._rule.propose(Step(taken, features, highest, size, slope.detach, memory))
                features, taken = features.clamp_(lowest, highest), taken + 1
        self.steps_taken += taken
        features = features.detach()
        return space.fit(features, space.sent(features, rng)[1]).clamp_(lowest, highest)

    def _clear(self, heard: Heard) -> Tensor:
        return heard.goal.margin(heard.logits) > self.listeners.clear_margin

    def _wins_clearly(self, space: Space, features: Tensor, rng: np.random.Generator) -> bool:
        hearings = filter(None, (self._hear(space, features, rng, room=judge % 2 == 0) for judge in range(_JUDGES)))
        wins = [win for heard in hearings for win in self._clear(heard).tolist()]
        return sum(wins) >= _ENOUGH * len(wins)

    def _best_start(self, space: Space, rng: np.random.Generator) -> Tensor:
        """For each class, nothing or longer hops, whichever three listeners find more misleading by a logit.

        A network's gradient is often dead in empty cells, so steps alone would not find the second.
        """
        labels, longer = space.labels, space.longer_hops(rng)
        gain = torch.zeros(int(space.scene.labels.max()) + 2, device=longer.device)
        for seed in rng.integers(1 << 32, size=3):
            for sign, features in ((1, longer), (-1, 0 * longer)):
                if heard := self._hear(space, features, np.random.default_rng(seed), room=False):
                    gain.index_add_(0, heard.goal.labels, sign * (heard.goal.margin(heard.logits) - sign / 2))
        return (longer.view(len(labels), -1) * (gain[labels] > 0)[:, None]).view(longer.shape)

"""Listeners as an attacker imagines them: each with its own timing, carrier error and noise."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.air.scene import Scene
from gr_fhadv.attacks.dither import dithered_logits
from gr_fhadv.attacks.problem import Goal
from gr_fhadv.models.base import Model, SpectrogramModel
from gr_fhadv.models.classifier import NO_SIGNAL
from gr_fhadv.waveform.channel import Channel, unit_noise
from gr_fhadv.waveform.plan import HopPlan

LISTENER_SNR_DB = (3.0, 20.0)
_CLEAR_MARGIN = 2.0  # logits; effort moves on from windows that are won by more
_ENSEMBLE_MARGIN = 10.0  # only a wide win carries over to a model left out


class Heard(NamedTuple):
    logits: Tensor
    goal: Goal


class Listeners:
    def __init__(self, model: Model, plan: HopPlan, target: int | None, seed: int) -> None:
        self._model, self._plan, self._target, self._seed = model, plan, target, seed
        self._noise = torch.zeros(0, dtype=torch.complex64)
        self.clear_margin = _ENSEMBLE_MARGIN if len(model.members) > 1 else _CLEAR_MARGIN

    def hear(self, scene: Scene, delta: Tensor, rng: np.random.Generator, dither: float = 0.0) -> Heard | None:
        """One listener's logits on the windows that it finds filled, or None if there are none."""
        window, step = self._model.window, scene.blocks.shape[1]
        for _ in range(8):
            shift = int(rng.integers(window))
            starts = torch.arange(shift, scene.blocks.numel() - window + 1, window, device=delta.device)
            inner = [scene.labels[(starts + window * eighth // 8) // step] for eighth in (1, 4, 7)]
            filled = (inner[0] == inner[1]) & (inner[1] == inner[2]) & (inner[1] != NO_SIGNAL)
            if filled.any():
                break
        else:
            return None
        count = len(starts) * window
        if len(self._noise) < 2 * count:  # drawing noise anew would cost as much as the model
            self._noise = unit_noise(3 * count, self._seed, count).to(delta.device)
        channel = Channel(
            offset_hz=rng.uniform(-0.25, 0.25) * self._plan.spacing(0),
            phase=rng.uniform(0, 2 * math.pi),
            snr_db=rng.uniform(*LISTENER_SNR_DB),
            signal_power=float(scene.signal[:, 0].max()),
            sample_rate=self._plan.sample_rate,
        )
        noise = self._noise[int(rng.integers(len(self._noise) - count)) :][:count]
        heard = channel((scene.blocks + delta).flatten(), noise, start=shift, count=count).view(-1, window)
        labels = inner[1][filled]
        goal = Goal(labels, None if self._target is None else torch.full_like(labels, self._target))
        model = self._model.members[int(rng.integers(len(self._model.members)))]
        strength = dither if isinstance(model, SpectrogramModel) else 0  # the samples have their noise already
        logits = dithered_logits(model, heard if filled.all() else heard[filled], strength, int(rng.integers(1 << 32)))
        return Heard(logits.float(), goal)

    def evasion(self, heard: Heard) -> Tensor:
        """Per window, to be maximised: it grows with the margin until that is clear, and then levels off."""
        shortfall = self.clear_margin - heard.goal.margin(heard.logits, soft=True)
        return -torch.log1p(torch.nn.functional.softplus(shortfall) / 8)

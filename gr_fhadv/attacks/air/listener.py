"""Expectation over transformation: listeners as an attacker imagines them, each with its own channel and timing."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.scene import Scene
from gr_fhadv.attacks.air.views import Cut, view_for
from gr_fhadv.attacks.problem import Goal
from gr_fhadv.models.base import Model
from gr_fhadv.models.checks import NoGradient, check_model
from gr_fhadv.models.classifier import NO_SIGNAL
from gr_fhadv.waveform.channel import Channel, unit_noise
from gr_fhadv.waveform.room import draw_room

# These three won most often on validation bursts, over the cable and the room together.
_CLEAR_MARGIN = 3.0  # logits; effort moves on from windows that are won by more
_ENSEMBLE_MARGIN = 10.0  # only a wide win carries over to a model left out
_FAR_BEHIND = 40.0  # logits; a window that is lost by this much gets half the effort

_CABLE_SNR_DB = (3.0, 20.0)
_CABLE_OFFSET = 0.25  # of the channel spacing, either way
_NOTCHED = 0.5  # a classifier removes steady tones above this amplitude, such as the room's DC spike
_CUTS = 8  # tries to find timing at which a burst fills a window


class Heard(NamedTuple):
    logits: Tensor
    goal: Goal


class Listeners:
    """`view` says at which rate they want their samples."""

    def __init__(self, model: Model, grid: CellGrid, target: int | None = None) -> None:
        self._plan, self._target, self._members = grid.plan, target, list[Model]()
        for member in model.members:  # a masked gradient gets a stand-in, as in a digital attack
            checks = check_model(member, unit_noise(2 * member.window, 0).view(2, -1))
            if not checks.has_gradient:
                raise NoGradient(f"model {member.name}")
            self._members.append(checks.searched)
        self.view = view_for(model, grid)
        self.clear_margin = _ENSEMBLE_MARGIN if len(model.members) > 1 else _CLEAR_MARGIN

    def _channel(self, room: bool, power: float, rng: np.random.Generator) -> Channel:
        if room:
            drawn = draw_room(int(rng.integers(1 << 32)), self._plan, signal_power=power)
            return replace(drawn, tones=tuple(tone for tone in drawn.tones if abs(tone[1]) < _NOTCHED))
        return Channel(
            offset_hz=rng.uniform(-1, 1) * _CABLE_OFFSET * self._plan.spacing(0),
            phase=rng.uniform(0, 2 * math.pi),
            snr_db=rng.uniform(*_CABLE_SNR_DB),
            signal_power=power,
            sample_rate=self._plan.sample_rate,
        )

    def hear(
        self, scene: Scene, sent: Tensor, rng: np.random.Generator, room: bool, dither: float = 0.0
    ) -> Heard | None:
        """A new listener's logits on the windows that it finds filled, or None if there are none.

        sent: the scene's signal and perturbation together, as blocks of `view`. room: in a new room, not on a cable.
        """
        window, step = self.view.window, self.view.step
        eighths = torch.tensor([[1], [4], [7]], device=sent.device) * window // 8
        for _ in range(_CUTS):
            shift = int(rng.integers(window))
            starts = shift + window * torch.arange((sent.numel() - shift) // window, device=sent.device)
            blocks = (starts + eighths) // step
            early, labels, late = scene.labels[blocks]
            filled = (early == labels) & (labels == late) & (labels != NO_SIGNAL)
            if filled.any():
                break
        else:
            return None
        model = self._members[int(rng.integers(len(self._members)))]
        channel = self._channel(room, float(scene.signal[:, 0].max()), rng)
        first, last = filled.nonzero()[[0, -1], 0].tolist()
        cut = Cut(shift + first * window, scene.classes[blocks[1, first : last + 1]], filled[first : last + 1])
        logits = self.view.logits(model, sent, channel, cut, dither, rng)
        labels = labels[filled]
        return Heard(
            logits.float(), Goal(labels, None if self._target is None else torch.full_like(labels, self._target))
        )

    def evasion(self, heard: Heard) -> Tensor:
        """For each window, to be maximised: it grows with the margin until that is clear, and then levels off."""
        shortfall = self.clear_margin - heard.goal.margin(heard.logits, soft=True)
        return -torch.log1p(functional.softplus(shortfall) / _FAR_BEHIND)

"""Perturbations of equal power that know nothing of the model: an attack must beat these to mean anything."""

import math

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.scene import Scene
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.channel import unit_noise
from gr_fhadv.waveform.plan import HopPlan


class InBandNoise:
    context = 0.0

    def __init__(self, model: Model, plan: HopPlan, seed: int) -> None:
        self._seed = seed

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        noise = unit_noise(scene.open.numel(), self._seed, scene.first % (1 << 62)).view(scene.open.shape)
        # Fading between independent frames leaves three quarters of their power.
        power = 10 ** (limits.psr_db / 10) / 0.75 / scene.open.sum(1, keepdim=True).clamp_min(1)
        return noise.to(scene.open.device) * scene.open * scene.rms * power.sqrt()


class DecoyHopper:
    """A second BPSK hopper in the same band, at the hop rate that differs most from the signal's own."""

    context = 0.0

    def __init__(self, model: Model, plan: HopPlan, seed: int) -> None:
        self._seed = seed

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        grid, plan = limits.grid, limits.grid.plan
        lengths = np.array([plan.hop_samples(label) for label in range(len(plan.classes))])
        other = lengths[np.abs(np.log(lengths[:, None] / lengths)).argmax(1)][scene.classes.cpu().numpy()]
        rng = np.random.default_rng((self._seed, scene.first % (1 << 62)))
        delay = int(np.random.default_rng(self._seed).integers(lengths.max()))
        times = (scene.first + np.arange(len(other))) * grid.step + delay + 4 * lengths.max()
        hops, frame_hop = np.unique(times // other, return_inverse=True)
        draws = np.array([np.random.default_rng((self._seed, int(hop))).random() for hop in hops])[frame_hop]
        columns = 1 + (torch.from_numpy(draws).to(scene.open.device) * (scene.open.sum(1) - 1e-6)).long()
        symbols = times // plan.symbol_samples
        levels = rng.choice([-1.0, 1.0], int(symbols[-1] - symbols[0]) + 1)[symbols - symbols[0]]
        values = torch.from_numpy(levels)[:, None].to(scene.rms) * scene.rms * math.sqrt(1.15)
        cells = torch.zeros_like(scene.picture).scatter_(1, columns[:, None], values)
        return (cells * scene.free * 10 ** (limits.psr_db / 20)).to(torch.complex64)

"""Making a prepared set: BPNT-JSMA on every recurring hop pattern, shared out over cores and ranks."""

import base64
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch

from gr_fhadv import __version__
from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.optimiser import Optimiser
from gr_fhadv.attacks.air.pattern_set import PreparedSet, pattern_frames, rounded
from gr_fhadv.attacks.air.spaces import PatternSpace
from gr_fhadv.attacks.methods.bpnt_jsma import BPNTJSMA
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB, OVER_AIR_PEAK
from gr_fhadv.errors import require
from gr_fhadv.evaluation.runner import Cell, Runner
from gr_fhadv.models.base import Model
from gr_fhadv.models.behaviour import behaviour
from gr_fhadv.models.plans import check_fits_plan
from gr_fhadv.waveform.burst import DEFAULT_KEY, MAX_PATTERNS, BurstFormat
from gr_fhadv.waveform.plan import HopPlan

PATTERNS = 4
STEPS = 1400  # for each pattern: the most at which 16 patterns of `compact` take under five minutes on two cores
_CHECKED_HOPS = 4  # more than fit in the half window that a live attacker looks ahead, with the paper's plan


def _optimised(model: Model, burst_format: BurstFormat, attack: BPNTJSMA, label: int, pattern: int) -> list[Any]:
    """One pattern's tones, scale and gains, as JSON can hold them."""
    assert attack.psr_db is not None
    grid = CellGrid(burst_format.plan, model.device)
    optimiser = Optimiser(attack.rule, attack.air, model, burst_format.plan, None)
    limits = Limits(grid, attack.psr_db, OVER_AIR_PEAK)
    space = PatternSpace(model, burst_format, label, pattern, limits, optimiser.listeners.view)
    cells, gains = space.parts(optimiser.optimise(space, np.random.default_rng((attack.seed, label, pattern))))
    tones, scale, gains = rounded(cells[: pattern_frames(grid) + 1], gains[: pattern_frames(grid) + 1])
    return [scale, *(base64.b64encode(part.cpu().numpy().tobytes()).decode() for part in (tones, gains))]


def prepare_set(
    model: Model,
    plan: HopPlan,
    runner: Runner,
    patterns: int = PATTERNS,
    psr_db: float = DEFAULT_PSR_DB,
    key: str = DEFAULT_KEY,
    steps: int = STEPS,
    seed: int = 0,
) -> PreparedSet:
    """The settings are those of `gr_fhadv.prepare`. Each pattern is one of the runner's cells."""
    require(patterns in range(1, MAX_PATTERNS + 1), f"a set holds 1 to {MAX_PATTERNS} patterns for each class")
    require(seed >= 0, "the seed must not be negative")
    check_fits_plan(model, plan)
    attack, burst_format = BPNTJSMA(psr_db=psr_db, over_air=True, steps=steps, seed=seed), BurstFormat(plan, key)
    shared = ("prepare", behaviour(model), burst_format, psr_db, steps, seed)
    places = list(product(range(len(plan.classes)), range(patterns)))
    cells = [Cell((shared, place), partial(_optimised, model, burst_format, attack, *place)) for place in places]
    scales, *encoded = zip(*runner.run(cells, "preparing"), strict=True)
    tones, gains = (
        torch.frombuffer(bytearray().join(map(base64.b64decode, each)), dtype=torch.int8) for each in encoded
    )
    each = (len(plan.classes), patterns)
    channels = np.array([burst_format.pattern_channels(*place, _CHECKED_HOPS) for place in places])
    gains = gains.view(*each, -1)
    return PreparedSet(
        plan,
        model.fingerprint(),
        psr_db,
        tones.view(*gains.shape, -1, 2),
        torch.tensor(scales).view(each),
        gains,
        torch.from_numpy(channels).view(*each, -1),
        {"version": __version__, "model": model.name, "steps": steps, "seed": seed},
    )

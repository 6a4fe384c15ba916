"""A prepared set: one perturbation for each recurring hop pattern of each class, and its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.scene import OWN_CHANNEL_LIMIT
from gr_fhadv.errors import FhadvError, require
from gr_fhadv.models.store import read_tensors, write_tensors
from gr_fhadv.waveform.burst import BurstFormat
from gr_fhadv.waveform.plan import HopPlan

_KIND = "prepared set"
_LEVELS = 127  # rounding to 8 bits adds under 1% to a perturbation's power, and keeps a set small
_TENSORS = ("tones", "scales", "gains", "channels")


def pattern_lengths(plan: HopPlan) -> tuple[int, int]:
    """In samples: the lead, after which every class's patterns repeat, and one cycle."""
    burst_format = BurstFormat(plan)
    lead = max(burst_format.lead_hops(label) * plan.hop_samples(label) for label in range(len(plan.classes)))
    return lead, burst_format.cycle_symbols * plan.symbol_samples


def pattern_frames(grid: CellGrid) -> int:
    """The blocks that hold the lead and one cycle."""
    return -(-sum(pattern_lengths(grid.plan)) // grid.step)


def rounded(cells: Tensor, gains: Tensor) -> tuple[Tensor, float, Tensor]:
    """One pattern's complex cells and real gains as a set stores them: tones, their scale, and gains."""
    parts = torch.view_as_real(cells)
    scale = float(parts.abs().max()) / _LEVELS or 1.0
    return (parts / scale).round().char(), scale, (gains * (_LEVELS / OWN_CHANNEL_LIMIT)).round().char()


@dataclass(frozen=True, eq=False)
class PreparedSet:
    """What `gr_fhadv.prepare` makes. Each tensor begins [classes, patterns]; amplitudes are over the signal's RMS.

    model_hash: the fingerprint of the one classifier that it was made against. psr_db: the power that it was made for.
    tones: int8 [..., frames, width, 2], I and Q of the band's cells, in units of `scales` [...].
    gains: int8 [..., frames], a real gain on the signal, where 127 is the limit for its own channel.
    channels: [..., hops], the patterns' first hops, by which a burst with another key is told apart.
    """

    plan: HopPlan
    model_hash: str
    psr_db: float
    tones: Tensor
    scales: Tensor
    gains: Tensor
    channels: Tensor
    info: dict[str, Any] = field(default_factory=dict)

    @property
    def patterns(self) -> int:
        return self.scales.shape[1]

    def parts(self, label: int, pattern: int) -> tuple[Tensor, Tensor]:
        """One pattern's complex cells [frames, width] and gains [frames]."""
        cells = torch.view_as_complex(self.tones[label, pattern] * self.scales[label, pattern])
        return cells, self.gains[label, pattern] * (OWN_CHANNEL_LIMIT / _LEVELS)

    def save(self, path: str | Path) -> None:
        record = {"plan": self.plan.to_dict(), "model_hash": self.model_hash, "psr_db": self.psr_db, "info": self.info}
        write_tensors(Path(path), _KIND, {name: getattr(self, name) for name in _TENSORS}, record)

    @classmethod
    def load(cls, path: str | Path) -> "PreparedSet":
        tensors, record = read_tensors(Path(path), _KIND)
        try:
            plan, psr_db = HopPlan.from_dict(record["plan"]), float(record["psr_db"])
            found = cls(plan, record["model_hash"], psr_db, **tensors, info=record["info"])
            grid, each = CellGrid(plan, torch.device("cpu")), (len(plan.classes), found.patterns)
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise FhadvError(f"{_KIND} {path} is damaged: {error}") from error
        frames = (*each, pattern_frames(grid) + 1)
        shapes = (found.tones.shape, found.scales.shape, found.gains.shape, found.channels.shape[:-1])
        fits = shapes == ((*frames, grid.width, 2), each, frames, each) and abs(psr_db) <= 200
        fits &= (found.tones.dtype, found.scales.dtype, found.gains.dtype) == (torch.int8, torch.float32, torch.int8)
        require(fits, f"{_KIND} {path} is damaged: its tensors do not fit its hop plan")
        return found

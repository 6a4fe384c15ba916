"""A small network that makes an over-the-air perturbation in one pass, fast enough for a live radio."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.scene import OWN_CHANNEL_LIMIT, Scene
from gr_fhadv.errors import FhadvError, require
from gr_fhadv.models.base import Model
from gr_fhadv.models.store import WEIGHTS, halved, read_tensors, write_tensors
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan

_WIDTH = 16
_ROWS_PER_WINDOW = 32


class _Painter(nn.Module):
    """For one class: [rows, cells] of the signal's relative power to tone amplitudes and own-channel gains."""

    def __init__(self, cells: int, fast: bool) -> None:
        super().__init__()
        # A listener's gradient is often dead in empty cells, so training starts from tones near the signal:
        # before and after a fast hop, which makes it look slow, and beside a slow one, which breaks it up.
        self._near = (7, 1) if fast else (1, 7)
        self.first = nn.Conv2d(2, _WIDTH, (5, 5), padding=2)
        # A listener's FFT bins and strides make each channel look a little different to it.
        self.place = nn.Parameter(0.1 * torch.randn(cells, _WIDTH))
        self.middle = nn.ModuleList(
            nn.Conv2d(_WIDTH, _WIDTH, (3, 3), padding=reach, dilation=reach) for reach in ((1, 1), (3, 2), (6, 1))
        )
        self.last = nn.Linear(_WIDTH, 2)

    def forward(self, picture: Tensor) -> Tensor:
        level = picture.sqrt()
        nearby = functional.max_pool2d(level[None], self._near, 1, [size // 2 for size in self._near])[0]
        hidden = self.first(3 * torch.stack([level, nearby], 2)[None].permute(0, 3, 1, 2))
        hidden = (hidden + self.place.T[:, None]).relu()
        for layer in self.middle:
            hidden = hidden + layer(hidden).relu()
        tones, gains = self.last(hidden[0].permute(1, 2, 0)).unbind(2)
        return torch.stack([functional.softplus(tones + 5 * nearby - 4), gains.tanh()])


class Generator(nn.Module):
    """From the signal's own spectrogram and class to a tone in each free cell and a gain on its own.

    model_hash: the fingerprint of the one classifier that it was trained against.
    """

    context = 1.0

    def __init__(self, plan: HopPlan, model_hash: str) -> None:
        super().__init__()
        self.plan, self.model_hash = plan, model_hash
        self.info: dict[str, Any] = {}
        cells, slowest = (CellGrid(plan, torch.device("cpu")).width, min(kind.hop_rate for kind in plan.classes))
        self.painters = nn.ModuleList(_Painter(cells, kind.hop_rate > slowest) for kind in plan.classes)

    def forward(self, picture: Tensor, classes: Tensor) -> Tensor:
        """[rows, cells] of relative power and [rows] classes to [2, rows, cells]."""
        painted = picture.new_zeros(2, *picture.shape)
        active = picture.amax(1) > 0
        for label in classes[active].unique().tolist():
            rows = torch.nonzero(active & (classes == label))[:, 0]
            painted[:, rows] = self.painters[label](picture[rows])
        return painted

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        frames, rms = limits.grid.window_frames, scene.rms[:-1]
        pool = max(size for size in range(1, max(frames // _ROWS_PER_WINDOW, 1) + 1) if frames % size == 0)
        coarse = self(scene.picture[:-1].unflatten(0, (-1, pool)).mean(1), scene.classes[pool // 2 : -1 : pool])
        tones, gains = (values.repeat_interleave(pool, 0) for values in coarse)
        tones = tones * scene.free[:-1] * rms
        gains = gains * (scene.open & scene.own)[:-1] * (rms * min(OWN_CHANNEL_LIMIT, 10 ** (limits.psr_db / 20) / 2))
        tones = tones * limits.fill(tones.square().sum(1), scene.signal).repeat_interleave(frames)[:, None]
        # Quadratic phases keep tones on many channels from adding up to a peak.
        columns = torch.arange(tones.shape[1], device=tones.device)
        phases = torch.polar(torch.ones_like(tones[0]), torch.pi * columns**2 / len(columns))
        return functional.pad(tones * phases + gains * scene.cells[:-1], (0, 0, 0, 1))


def save_generator(generator: Generator, path: str | Path) -> None:
    record = {"plan": generator.plan.to_dict(), "model_hash": generator.model_hash, "info": generator.info}
    write_tensors(Path(path), "generator", halved(generator), record)


def open_generator(model: Model, plan: HopPlan, seed: int, generator: str | Path | None = None) -> Generator:
    return load_generator(model, plan, generator)


def load_generator(model: Model, plan: HopPlan, path: str | Path | None = None) -> Generator:
    """The generator in `path`, or else the shipped one; it must have been trained against this very model."""
    remedy = "train one with `fhadv train FILE --generator --model MODEL` and give it as --generator FILE"
    file = Path(path or WEIGHTS / f"generator-{model.name}.safetensors")
    require(path or file.is_file(), f"no generator ships for model {model.name}; {remedy}")
    tensors, record = read_tensors(file, "generator")
    try:
        with torch.random.fork_rng([]):
            generator = Generator(HopPlan.from_dict(record["plan"]), record["model_hash"])
        generator.load_state_dict(tensors)
        generator.info = record["info"]
    except (KeyError, TypeError, RuntimeError) as error:
        raise FhadvError(f"generator file {file} is damaged: {error}") from error
    require(
        generator.model_hash == model.fingerprint(),
        f"generator {file.name} was trained against another model than {model.name}; {remedy}",
    )
    choose_plan(plan, (f"generator {file.name}", generator.plan))
    return generator.requires_grad_(False).to(model.device).eval()

"""What a transmitter knows about a stretch of its own stream."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.limits import block_power
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import NO_SIGNAL, judge
from gr_fhadv.models.front_end import power_of
from gr_fhadv.models.plans import shares_classes
from gr_fhadv.waveform.stream import Burst

# The friendly receiver hears one channel at a time. On that one, I and Q may change by only this share
# of the signal's RMS, which spares the link.
OWN_CHANNEL_LIMIT = 0.13

_LOOKS, _LOOK_FRAMES = 8, 8  # a look spans a few symbols, so BPSK's zero crossings do not show
_FAINTEST = 0.01  # of the signal's power, in its strongest cell
_MOST_ABSENT = 0.4  # of the looks; a capture's deep fades can hide a hop or two of the five in a short scene


@dataclass
class Scene:
    """n blocks of samples from block `first` on, and the n + 1 frames at their edges.

    blocks: complex [n, step]. signal: [n, 2], nominal power (0 in gaps) and real power.
    labels: [n], the model's class to evade, or NO_SIGNAL. classes: [n + 1], the plan's class, for its band.
    cells, picture: [n + 1, width], the signal in its band's cells and its power, relative to nominal.
    open: bool [n + 1, width], cells in band and wholly inside a burst. own: those on the signal's channel.
    """

    first: int
    blocks: Tensor
    bursts: Sequence[Burst]
    signal: Tensor
    labels: Tensor
    classes: Tensor
    cells: Tensor
    picture: Tensor
    open: Tensor
    own: Tensor

    @property
    def free(self) -> Tensor:
        return self.open & ~self.own

    @property
    def rms(self) -> Tensor:
        """[n + 1, 1]: the signal's nominal RMS at each frame."""
        return functional.pad(self.signal[:, 0], (0, 1)).sqrt()[:, None]


def _guess(model: Model, blocks: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The model's own verdict for each block, and the signal's power there."""
    span, step = model.presence_span, blocks.shape[1]
    samples = functional.pad(blocks.flatten(), (0, -blocks.numel() % span))
    verdicts = judge(model, samples.view(-1, span))[0].to(blocks.device)
    middles = torch.arange(len(blocks), device=blocks.device) * step + step // 2
    labels, spans = verdicts[middles // model.window], middles // span
    power = (block_power(samples.view(-1, span))[spans]) * (labels != NO_SIGNAL)
    # A burst's ends fill too little of a window for a verdict, so they take their neighbour's.
    for shift in (span // step, -(span // step)):
        source = (torch.arange(len(blocks), device=blocks.device) + shift).clamp(0, len(blocks) - 1)
        adopt = (labels == NO_SIGNAL) & (real > 0.25 * power[source])
        labels, power = torch.where(adopt, labels[source], labels), torch.where(adopt, power[source], power)
    return labels, power


def tagged_signal(grid: CellGrid, blocks: Tensor, first: int, bursts: Sequence[Burst]) -> tuple[Tensor, Tensor, Tensor]:
    """The blocks with those that are not finite silenced, `Scene.signal`, and each block's class or NO_SIGNAL."""
    real = block_power(blocks)
    usable = real.isfinite() & (real > 0)
    if not usable.all():
        blocks, real = torch.where(usable[:, None], blocks, 0), torch.where(usable, real, 0)
    truth = torch.full_like(real, NO_SIGNAL, dtype=torch.long)
    nominal = torch.zeros_like(real)
    for burst in bursts:
        inside = slice(max(-(-burst.start // grid.step) - first, 0), max(burst.stop // grid.step - first, 0))
        truth[inside] = grid.plan.check_class(burst.label)
        nominal[inside] = burst.power or real[inside].mean()
    return blocks, torch.stack([nominal * usable, real], 1), truth


def _check_in_band(picture: Tensor) -> None:
    """Refuse a signal that is often not in its class's band, since its perturbation would lie outside the link's."""
    if len(picture) >= _LOOKS * _LOOK_FRAMES:
        strongest = picture.unfold(0, _LOOK_FRAMES, _LOOK_FRAMES).mean(2).amax(1)
        require(
            (strongest < _FAINTEST).float().mean() < _MOST_ABSENT,
            "the signal does not hop within the band that the hop plan gives its class; "
            "give the plan, sample rate and origin with which it was made",
        )


def describe_scene(model: Model, grid: CellGrid, blocks: Tensor, first: int, bursts: Sequence[Burst]) -> Scene:
    """`blocks`: complex [n, step], from block `first` of the stream. Without bursts, the model tells where they are."""
    blocks, signal, truth = tagged_signal(grid, blocks, first, bursts)
    labels, (nominal, real) = truth, signal.unbind(1)
    if not bursts or not shares_classes(model, grid.plan):
        labels, guessed_power = _guess(model, blocks, real)
        nominal = nominal if bursts else guessed_power * (real > 0)
    labels = torch.where(nominal > 0, labels, NO_SIGNAL)

    spectrum = grid.analyse(blocks, first)
    classes = functional.pad(truth, (0, 1)).clamp_min(0)
    if not bursts:
        classes = power_of(spectrum)[:, grid.columns].sum(2).argmax(1)
    around = functional.pad(nominal, (1, 1))
    inside_burst = (around[1:] > 0) & (around[:-1] > 0)
    cells = spectrum.gather(1, grid.columns[classes]) * (inside_burst * around[1:].clamp_min(1e-38).rsqrt())[:, None]
    picture = power_of(cells)
    _check_in_band(picture[inside_burst])
    open_cells = grid.in_band[classes] & inside_burst[:, None]
    own = picture > 0.3 * picture.amax(1, keepdim=True)
    signal = torch.stack([nominal, real], 1)
    return Scene(first, blocks, bursts, signal, labels, classes, cells, picture, open_cells, own)

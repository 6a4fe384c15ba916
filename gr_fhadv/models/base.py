"""What the rest of the package may assume of a classifier."""

import hashlib
import math
from typing import Any

import torch
from torch import Tensor, nn

from gr_fhadv.errors import FhadvError
from gr_fhadv.models.front_end import FrontEnd
from gr_fhadv.waveform.plan import HopPlan

_PRESENCE_SAMPLES = 65536  # without a plan: a window of the paper's


class Model(nn.Module):
    """complex64 [batch, window] to logits [batch, len(labels)].

    window: samples in one input. labels: the classes' names.
    sample_rate: what the model expects, in samples a second; None takes any.
    plan: the hop plan whose classes it tells apart, if it has one.
    thread_safe: whether several threads may call it at once.
    info: how it was made; saved with the weights.
    """

    name = "model"
    source = b""
    thread_safe = False
    plan: HopPlan | None = None
    sample_rate: float | None = None

    def __init__(self, window: int, labels: tuple[str, ...]) -> None:
        super().__init__()
        self.window = window
        self.labels = labels
        self.info: dict[str, Any] = {}

    @property
    def presence_span(self) -> int:
        """Samples that one decision on "no signal" or "foreign" covers: a multiple of the window.

        Within a short window a hop is just a tone, so that decision may need a longer look than the model.
        """
        plan = self.plan
        needed = plan.window * (self.sample_rate or plan.sample_rate) / plan.sample_rate if plan else _PRESENCE_SAMPLES
        return self.window * math.ceil(needed / self.window)

    @property
    def members(self) -> tuple["Model", ...]:
        """The models that this one stands for: more than itself only in an ensemble."""
        return (self,)

    @property
    def device(self) -> torch.device:
        return next((tensor.device for tensor in (*self.parameters(), *self.buffers())), torch.device("cpu"))

    def fingerprint(self) -> str:
        """SHA-256 of the weights and, for a user's file, of its code."""
        digest = hashlib.sha256(self.source)
        for name, tensor in sorted(self.state_dict().items()):
            digest.update(name.encode() + tensor.cpu().flatten().view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()


class SpectrogramModel(Model):
    """A front end and a network. A subclass sets `frames`, its picture's height, and gives `build` and `network`."""

    plan: HopPlan
    frames = 512
    thread_safe = True

    def __init__(self, plan: HopPlan, front_end: FrontEnd | None = None) -> None:
        front_end = front_end or FrontEnd.for_plan(plan, self.frames)
        super().__init__(front_end.settings.window, plan.labels)
        self.plan, self.sample_rate = plan, plan.sample_rate
        self.front_end = front_end
        self.build(len(plan.classes))

    def build(self, classes: int) -> None:
        """Create the network's layers, for so many outputs."""
        raise NotImplementedError

    def network(self, picture: Tensor) -> Tensor:
        """[batch, 1, frames, 64 bins] to logits."""
        raise NotImplementedError

    def _power(self, iq: Tensor) -> Tensor:
        if not iq.is_complex() or iq.ndim != 2 or iq.shape[1] != self.window:
            raise FhadvError(f"model {self.name} takes complex [batch, {self.window}], not {iq.dtype} {list(iq.shape)}")
        return self.front_end.power(iq.to(torch.complex64))

    def read_power(self, power: Tensor) -> Tensor:
        """The front end's power [batch, FFTs, BINS] to logits."""
        return self.network(self.front_end.compress(power))

    def forward(self, iq: Tensor) -> Tensor:
        return self.read_power(self._power(iq))

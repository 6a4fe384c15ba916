"""What the rest of the package may assume of a classifier."""

import hashlib
import math
from typing import Any

import torch
from torch import Tensor, nn

from gr_fhadv.errors import FhadvError
from gr_fhadv.models.front_end import BINS, FrontEnd
from gr_fhadv.models.presence import hopping_present
from gr_fhadv.waveform.channel import unit_noise
from gr_fhadv.waveform.plan import HopPlan

_SAMPLE_DITHER = 14.0  # RMS, relative to the window's
_PICTURE_DITHER = 0.8  # RMS, in the picture's logarithmic units
_DITHER_ROWS = 64


class Model(nn.Module):
    """complex64 [batch, window] to logits [batch, len(labels)].

    sample_rate: what the model expects, in samples a second; None takes any.
    plan: the hop plan whose classes it tells apart, if it has one.
    info: how it was made; saved with the weights.
    """

    name = "model"
    source = b""
    plan: HopPlan | None = None
    sample_rate: float | None = None

    def __init__(self, window: int, labels: tuple[str, ...]) -> None:
        super().__init__()
        self.window = window
        self.labels = labels
        self.info: dict[str, Any] = {}

    @property
    def presence_span(self) -> int:
        """Samples that one decision of the presence detector covers: a multiple of the window."""
        return self.window

    def observe(self, spans: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, presence_span] to the logits of every window in it, and whether each holds a signal."""
        raise NotImplementedError

    def dithered(self, iq: Tensor, strength: float, seed: int) -> Tensor:
        """Logits seen through noise, for attacks: a network's own gradient is often dead where the spectrum is
        empty. A strength of 1 is about the most that helps. One draw serves all rows of the batch."""
        if strength:
            rms = torch.linalg.vector_norm(iq.detach(), dim=1, keepdim=True) / math.sqrt(self.window)
            # Noise this strong helps only if it is the same at every step, so the seed is left out.
            iq = iq + _SAMPLE_DITHER * strength * rms * unit_noise(self.window, 0).to(iq.device)
        logits: Tensor = self(iq)
        return logits

    @property
    def cores(self) -> int:
        """How many batches are worth running side by side. A user's code may not be safe for that."""
        return 1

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
    """A front end and a network. The presence detector reads the front end's spectrogram too."""

    plan: HopPlan
    frames = 512

    def __init__(self, plan: HopPlan, front_end: FrontEnd | None = None) -> None:
        front_end = front_end or FrontEnd.for_plan(plan, self.frames)
        super().__init__(front_end.settings.window, plan.labels)
        self.plan, self.sample_rate = plan, plan.sample_rate
        self.front_end = front_end
        self.build(len(plan.classes))

    @property
    def cores(self) -> int:
        return torch.get_num_threads() if self.device.type == "cpu" else 1

    def build(self, classes: int) -> None:
        raise NotImplementedError

    def network(self, picture: Tensor) -> Tensor:
        """[batch, 1, frames, 64 bins] to logits."""
        raise NotImplementedError

    def _power(self, iq: Tensor) -> Tensor:
        if not iq.is_complex() or iq.ndim != 2 or iq.shape[1] != self.window:
            raise FhadvError(f"model {self.name} takes complex [batch, {self.window}], not {iq.dtype} {list(iq.shape)}")
        return self.front_end.power(iq.to(torch.complex64))

    def read_power(self, power: Tensor, dither: float = 0.0, seed: int = 0) -> Tensor:
        """The front end's power [batch, FFTs, BINS] to logits."""
        picture = self.front_end.compress(power)
        if dither:  # noise on the samples could only add power, and would dim the signal in the picture
            noise = torch.randn(_DITHER_ROWS, BINS, generator=torch.Generator().manual_seed(seed))
            noise = noise.repeat_interleave(self.frames // _DITHER_ROWS, 0).to(picture.device)
            picture = picture.add(noise, alpha=_PICTURE_DITHER * dither)
        return self.network(picture)

    def forward(self, iq: Tensor) -> Tensor:
        return self.read_power(self._power(iq))

    def dithered(self, iq: Tensor, strength: float, seed: int) -> Tensor:
        return self.read_power(self._power(iq), strength, seed)

    def observe(self, spans: Tensor) -> tuple[Tensor, Tensor]:
        power = self._power(spans)
        present = hopping_present(power, self.window // self.front_end.settings.fft)
        return self.read_power(power), present

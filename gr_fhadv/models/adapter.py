"""Making any torch module look like one of our models."""

import importlib.util
import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from gr_fhadv.errors import FhadvError, describe, require
from gr_fhadv.models.base import Model
from gr_fhadv.models.presence import signal_present

_PRESENCE_SAMPLES = 65536
_one_at_a_time = threading.RLock()  # a user's forward may keep state on its module


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode for a while, with each part's own mode restored afterwards."""
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


class UserModel(Model):
    def __init__(self, module: nn.Module, window: int) -> None:
        super().__init__(window, ())
        self.module = module
        self.name = type(module).__name__
        self.training = module.training
        self.takes_complex = True

    def forward(self, iq: Tensor) -> Tensor:
        features = iq if self.takes_complex else torch.stack([iq.real, iq.imag], 1)
        with _one_at_a_time:
            logits: Tensor = self.module(features)
        return logits

    @property
    def presence_span(self) -> int:
        # Within a short window a hop is just a tone, so the detector needs a longer look than the model.
        return self.window * math.ceil(_PRESENCE_SAMPLES / self.window)

    def observe(self, spans: Tensor) -> tuple[Tensor, Tensor]:
        present = signal_present(spans).repeat_interleave(spans.shape[1] // self.window)
        windows = spans.reshape(-1, self.window)
        return self(windows), present & (windows != 0).any(1)

    def find_input_form(self) -> int:
        """Try complex [batch, n], then real [batch, 2, n], and return the number of classes."""
        probe = torch.randn(3, self.window, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
        complaints = []
        for self.takes_complex in (True, False):
            try:
                with torch.no_grad(), evaluating(self):
                    logits = self(probe.to(self.device))
                if logits.ndim == 2 and len(logits) == 3 and logits.shape[1] > 1 and not logits.is_complex():
                    return int(logits.shape[1])
                complaints.append(f"it returned {logits.dtype} {list(logits.shape)}")
            except Exception as error:  # a user's code may fail in any way
                complaints.append(describe(error)[:200])
        raise FhadvError(
            f"model {self.name} gives no logits [batch, classes] for a window of {self.window}, neither "
            f"from complex [batch, n] ({complaints[0]}) nor from real [batch, 2, n] ({complaints[1]})"
        )


def as_model(
    module: nn.Module, window: int | None = None, sample_rate: float | None = None, labels: Sequence[str] | None = None
) -> Model:
    """Wrap a module that takes complex [batch, window] or real [batch, 2, window] and returns logits.

    What is not given comes from the module's attributes of the same names. Only `window` (samples) is
    needed; without `sample_rate` (samples a second) the model is shown signals at their own rate.
    """
    if isinstance(module, Model):
        return module
    declared = getattr(module, "window", None)
    window = window or (declared if isinstance(declared, int) else None)  # it may be a taper, not a length
    if not isinstance(window, int) or window < 1:
        raise FhadvError(f"set `window` on {type(module).__name__} to the samples it takes, such as 128")
    model = UserModel(module, window)
    model.sample_rate = sample_rate or getattr(module, "sample_rate", None)
    classes = model.find_input_form()
    names = getattr(module, "labels", range(classes)) if labels is None else labels
    model.labels = tuple(map(str, names))
    require(len(model.labels) == classes, f"{model.name} has {len(model.labels)} labels but {classes} outputs")
    return model


def load_user_model(reference: str) -> Model:
    """Run "file.py:function", which the user named, and wrap the module that it returns."""
    file, _, function = reference.rpartition(":")
    path = Path(file).resolve()
    spec = importlib.util.spec_from_file_location(f"fhadv_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise FhadvError(f"model {reference}: there is no file {file}")
    source = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # so that it can import its neighbours
    try:
        spec.loader.exec_module(source)
        module = getattr(source, function)()
    except Exception as error:
        raise FhadvError(f"model {reference} failed to load: {describe(error)}") from error
    require(isinstance(module, nn.Module), f"{reference} returned {type(module).__name__}, not a torch module")
    model = as_model(module)
    model.name, model.source = f"{path.name}:{function}", path.read_bytes()
    return model

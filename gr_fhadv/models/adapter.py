"""Making any torch module look like one of our models."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn

from gr_fhadv.errors import FhadvError, describe, require
from gr_fhadv.models.base import Model
from gr_fhadv.user_code import load_reference, source_file
from gr_fhadv.waveform.layouts import COMPLEX, LAYOUTS, in_layout
from gr_fhadv.waveform.plan import HopPlan

_LEAST_PROBABILITY = 1e-37  # about the least that single precision holds in full
one_at_a_time = threading.RLock()  # a user's forward may keep state on its module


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


def is_probabilities(outputs: Tensor) -> bool:
    """Whether every row of [batch, classes] is non-negative and sums to one, as closely as half precision can."""
    return bool((outputs >= 0).all() and ((outputs.sum(1) - 1).abs() < 1e-2).all())


def _class_scores(output: object, classes: int | None) -> Tensor:
    """The [batch, classes] tensor among what a module returned, such as the logits of (logits, features)."""
    if isinstance(output, Mapping):
        output = output["logits"] if "logits" in output else tuple(output.values())
    parts = output if isinstance(output, tuple | list) else (output,)
    tensors = [part for part in parts if isinstance(part, Tensor)]
    tables = [part for part in tensors if part.ndim == 2 and part.shape[1] > 1 and not part.is_complex()]
    if not tables:
        raise FhadvError(f"it returned {[list(part.shape) for part in tensors] or type(output).__name__}")
    widths = [table.shape[1] for table in tables]
    if classes is None and widths[0] > min(widths):
        raise FhadvError(f"it returned outputs {widths} wide; put the logits first, or set `labels` to its classes")
    return tables[widths.index(classes) if classes in widths else 0]


class UserModel(Model):
    """A user's module behind our interface. If it returns probabilities, their logarithms are its logits."""

    def __init__(self, module: nn.Module, window: int, labels: tuple[str, ...]) -> None:
        super().__init__(window, labels)
        self.module = module
        self.name = type(module).__name__
        self.training = module.training
        self.layout = COMPLEX
        self.gives_probabilities = False
        self._recurrent = any(isinstance(part, nn.RNNBase) for part in module.modules())
        self._dtype = next((each.dtype for each in module.parameters() if each.is_floating_point()), torch.float32)

    def _scores(self, iq: Tensor) -> Tensor:
        features = iq if self.layout == COMPLEX else in_layout(iq, self.layout).to(self._dtype)
        # cuDNN gives no input gradient for a recurrent layer in evaluation mode, and attacks need one.
        without_cudnn = self._recurrent and iq.requires_grad and not self.module.training
        with one_at_a_time, torch.backends.cudnn.flags(enabled=False) if without_cudnn else nullcontext():
            return _class_scores(self.module(features), len(self.labels) or None).float()

    def forward(self, iq: Tensor) -> Tensor:
        scores = self._scores(iq)
        if self.gives_probabilities:
            return scores.clamp_min(_LEAST_PROBABILITY).log()
        return scores.masked_fill(scores.isneginf(), math.log(_LEAST_PROBABILITY))  # as log(softmax(x)) can give

    def probe(self, layouts: Sequence[str]) -> int:
        """Settle on the first of `layouts` that the module takes, and return its number of classes."""
        noise = torch.randn(3, self.window, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
        complaints = []
        for self.layout in layouts:
            try:
                with torch.no_grad(), torch.random.fork_rng([]), evaluating(self):
                    scores = self._scores(noise.to(self.device))
                require(len(scores) == len(noise), f"it returned {list(scores.shape)} for {len(noise)} windows")
            except Exception as error:  # a user's code may fail in any way
                complaints.append(f"{'complex' if self.layout == COMPLEX else 'real'} {self.layout}")
                complaints[-1] += f" ({describe(error)[:150]})"
            else:
                self.gives_probabilities = is_probabilities(scores)
                return scores.shape[1]
        raise FhadvError(
            f"model {self.name} gives no logits [batch, classes] for a window of {self.window} from a batch of "
            + ", nor ".join(complaints)
        )


def prefer_layout(model: Model, layout: str) -> None:
    """A module that flattens its input takes [2, n] and [n, 2] alike, so try the layout of its user's data first."""
    if isinstance(model, UserModel) and not hasattr(model.module, "layout") and layout not in (COMPLEX, model.layout):
        model.probe([layout, model.layout])


def _models_in(module: nn.Module) -> list[Model]:
    return [part for part in module.modules() if isinstance(part, Model)]


def window_of(module: nn.Module) -> int | None:
    """The samples that a module says it takes, or else those of one of our models inside it."""
    sizes = [getattr(part, "window", None) for part in (module, *_models_in(module))]
    return next((size for size in sizes if isinstance(size, int)), None)  # a `window` may also be a taper


def as_model(
    module: nn.Module,
    window: int | None = None,
    sample_rate: float | None = None,
    labels: Sequence[str] | None = None,
    layout: str | None = None,
) -> Model:
    """Wrap a torch module that classifies windows of IQ samples.

    module: returns logits, probabilities or log-probabilities [batch, classes], alone or in a tuple or dict.
    window: the samples in one input.
    sample_rate: samples a second; without it the model is shown signals at their own rate.
    labels: the classes' names.
    layout: one window's shape: "[n]" (complex), "[2, n]", "[n, 2]" or "[1, 2, n]". By default it is the first
    of these that the module takes, so one that flattens [n, 2] windows must say so.

    What is not given comes from the module's attributes of the same names. An attribute `plan`, a `HopPlan` or its
    file, says that the outputs are that plan's classes. A defence, that is, a module around one of our models, keeps
    that model's window, rate, labels, hop plan and detector.
    """
    if isinstance(module, Model):
        return module
    name, window = type(module).__name__, window or window_of(module)
    if not isinstance(window, int) or window < 1:
        raise FhadvError(f"set `window` on {name} to the samples it takes, such as 128")
    layout = layout or getattr(module, "layout", None)
    require(layout in (None, *LAYOUTS), f"the layout of {name} is one of {', '.join(LAYOUTS)}, not {layout}")
    names = tuple(map(str, getattr(module, "labels", ()) if labels is None else labels))
    inner = next((each for each in _models_in(module) if each.window == window), None)
    model = UserModel(module, window, names)
    classes = model.probe([layout] if layout else LAYOUTS)
    plan = HopPlan.load(declared) if (declared := getattr(module, "plan", None)) else None
    source = plan or inner
    model.sample_rate = sample_rate or getattr(module, "sample_rate", source.sample_rate if source else None)
    if plan:
        require(len(plan.classes) == classes, f"{name} has {classes} outputs, but its plan {len(plan.classes)} classes")
        model.plan, names = plan, names or plan.labels
    elif inner and len(inner.labels) == classes and model.sample_rate == inner.sample_rate:
        model.plan, names = inner.plan, names or inner.labels
    model.labels = names or tuple(map(str, range(classes)))
    require(len(model.labels) == classes, f"{name} has {len(model.labels)} labels but {classes} outputs")
    return model


def load_user_model(reference: str) -> Model:
    """Run "file.py:function", which the user named, and wrap the module that it returns."""
    build, file = load_reference(reference, "model"), source_file(reference)
    assert file
    try:
        module = build()
    except Exception as error:  # a user's code may fail in any way
        raise FhadvError(f"model {reference} failed to load: {describe(error)}") from error
    require(isinstance(module, nn.Module), f"{reference} returned {type(module).__name__}, not a torch module")
    model = as_model(module)
    model.name, model.source = f"{file.resolve().name}:{reference.rpartition(':')[2]}", file.read_bytes()
    return model

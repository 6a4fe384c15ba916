"""Models that an attack searches in place of one whose own gradient misleads. The real one judges the result."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from gr_fhadv.compute import rows_per_batch
from gr_fhadv.models.adapter import one_at_a_time
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.layouts import LAYOUTS, in_layout

_STAIRCASES = ("RoundBackward", "FloorBackward", "CeilBackward", "TruncBackward", "SignBackward")


class StandIn(Model):
    def __init__(self, model: Model) -> None:
        super().__init__(model.window, model.labels)
        self.model, self.training = model, model.training
        self.name, self.plan, self.sample_rate = model.name, model.plan, model.sample_rate


class Averaged(StandIn):
    """Expectation over transformation: a randomised model's mean logits over several draws."""

    def __init__(self, model: Model, draws: int) -> None:
        super().__init__(model)
        self.draws = draws

    def forward(self, iq: Tensor) -> Tensor:
        # One call a draw, since a model may draw once for its whole batch.
        return torch.stack([self.model(iq) for _ in range(self.draws)]).mean(0)


class Unmasked(StandIn):
    """Backward-pass differentiable approximation (Athalye et al., ICML 2018).

    Every layer sees the values that it always does, but the gradient takes rounding for the identity. So it does a
    step that leaves autograd, such as NumPy code, if a layer with weights then receives whole windows.
    `source` is a submodule whose output stands for the model's, such as the layer before a saturated softmax.
    """

    def __init__(self, model: Model, source: nn.Module | None = None) -> None:
        super().__init__(model)
        self._sources = () if source is None else (source,)
        self._weighted = tuple(layer for layer in model.modules() if next(layer.parameters(), None) is not None)

    def forward(self, iq: Tensor) -> Tensor:
        def reconnect(_: nn.Module, given: Any) -> Any:
            torch.set_grad_enabled(True)  # the model may run its layers under no_grad
            if isinstance(given, Tensor) and not given.requires_grad and given.numel() in (iq.numel(), 2 * iq.numel()):
                for windows in (in_layout(iq, layout) for layout in LAYOUTS):
                    if (windows.shape, windows.is_complex()) == (given.shape, given.is_complex()):
                        return given + (windows - windows.detach())
            return given

        outputs: list[Tensor] = []
        wanted = iq.requires_grad and torch.is_grad_enabled()
        with (
            hooked(self._weighted if wanted else (), before=reconnect),
            hooked(self._sources, after=lambda layer, given, output: outputs.append(output)),
        ):
            logits: Tensor = self.model(iq)
        logits = outputs[-1].float() if outputs else logits
        _pass_through_staircases(logits)
        return logits


@lru_cache(1)
def tone_probes(samples: int) -> Tensor:
    """complex [2 samples, samples]: an orthonormal basis of tones. Random signs keep curvature from adding up."""
    tones = torch.fft.ifft(torch.eye(samples), norm="ortho")
    signs = torch.randint(2, (2 * samples, 1), generator=torch.Generator().manual_seed(0)) * 2 - 1
    return torch.cat([tones, 1j * tones]) * signs


class FiniteDifferences(StandIn):
    """A gradient estimated from one query for each feature. The probes are tones, `size` times a window's RMS.

    They are large on purpose, to reach across the steps of a rounded model and above the noise of a randomised one.
    """

    def __init__(self, model: Model, size: float) -> None:
        super().__init__(model)
        self._size = size

    def forward(self, iq: Tensor) -> Tensor:
        with torch.no_grad():
            logits: Tensor = self.model(iq.detach())
        if not (iq.requires_grad and torch.is_grad_enabled()):
            return logits
        probes, changes = tone_probes(self.window).to(iq.device), []
        lengths = self._size * torch.linalg.vector_norm(iq.detach(), dim=1)
        with torch.no_grad():
            for window, length in zip(iq.detach(), lengths, strict=True):
                probed = (window + length * probes).split(rows_per_batch(self.window, iq.device))
                changes.append(torch.cat([self.model(part) for part in probed]))
        slopes = (torch.stack(changes) - logits[:, None]) / lengths.clamp_min(1e-30)[:, None, None]
        along_probes = ((iq - iq.detach()) @ probes.T.conj()).real  # zero, but it carries the gradient
        return logits + torch.einsum("rp,rpc->rc", along_probes, slopes)


@contextmanager
def hooked(
    layers: Iterable[nn.Module],
    before: Callable[[Any, Any], Any] | None = None,
    after: Callable[[Any, Any, Any], Any] | None = None,
) -> Iterator[None]:
    """For a while, and in this thread alone, pass each layer's first input through `before(layer, input)`, or its
    output through `after(layer, input, output)`, which may return None to leave it."""
    thread = threading.get_ident()

    def on_input(layer: nn.Module, inputs: tuple[Any, ...]) -> Any:
        return (
            (before(layer, inputs[0]), *inputs[1:]) if before and inputs and threading.get_ident() == thread else None
        )

    def on_output(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> Any:
        return after(layer, inputs[0], output) if after and inputs and threading.get_ident() == thread else None

    with one_at_a_time, ExitStack() as hooks:
        for layer in layers:
            if not isinstance(layer, torch.jit.ScriptModule):  # which takes no hooks
                hook = layer.register_forward_pre_hook(on_input) if before else layer.register_forward_hook(on_output)
                hooks.enter_context(hook)
        yield


def _pass_through_staircases(logits: Tensor) -> None:
    waiting, seen = [logits.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if node.name().startswith(_STAIRCASES):
                node.register_hook(lambda _, outgoing: outgoing)

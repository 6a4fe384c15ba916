"""Models that an attack searches in place of one whose own gradient misleads. The real one judges the result."""

import threading
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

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
        self.source_layer = source

    def forward(self, iq: Tensor) -> Tensor:
        thread, outputs = threading.get_ident(), []

        def reconnect(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...] | None:
            if threading.get_ident() != thread or not inputs or not isinstance(inputs[0], Tensor):
                return None
            torch.set_grad_enabled(True)  # the model may run its layers under no_grad
            given = inputs[0]
            if not given.requires_grad and given.numel() in (iq.numel(), 2 * iq.numel()):
                for windows in (in_layout(iq, layout) for layout in LAYOUTS):
                    if (windows.shape, windows.is_complex()) == (given.shape, given.is_complex()):
                        return (given + (windows - windows.detach()), *inputs[1:])
            return None

        def keep(_: nn.Module, inputs: Any, output: Any) -> None:
            if threading.get_ident() == thread:
                outputs.append(output)

        with one_at_a_time, ExitStack() as hooks:
            if self.source_layer is not None:
                hooks.enter_context(self.source_layer.register_forward_hook(keep))
            for layer in hookable(self.model) if iq.requires_grad and torch.is_grad_enabled() else ():
                if next(layer.parameters(), None) is not None:
                    hooks.enter_context(layer.register_forward_pre_hook(reconnect))
            logits: Tensor = self.model(iq)
        logits = outputs[-1].float() if outputs else logits
        _pass_through_staircases(logits)
        return logits


def hookable(model: Model) -> list[nn.Module]:
    return [layer for layer in model.modules() if not isinstance(layer, torch.jit.ScriptModule)]


def _pass_through_staircases(logits: Tensor) -> None:
    waiting, seen = [logits.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if node.name().startswith(_STAIRCASES):
                node.register_hook(lambda _, outgoing: outgoing)

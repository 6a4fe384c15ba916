"""Looking for what makes a model seem more robust than it is, before it is attacked."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from gr_fhadv.errors import FhadvError
from gr_fhadv.models.adapter import UserModel, evaluating, is_probabilities
from gr_fhadv.models.base import Model, SpectrogramModel
from gr_fhadv.models.stand_ins import Averaged, Unmasked, hooked

_PROBE_SAMPLES, _FEWEST_WINDOWS = 8192, 2
_PROBE_DRAWS = 4
_ROUNDING = 1e-4  # logits that differ by a smaller share of their range are equal; GPUs do not sum in one order
_SATURATED = 40.0  # logits; a probability is lost to single precision at about twice this margin
_MODE_DEPENDENT = (nn.modules.batchnorm._NormBase, nn.modules.dropout._DropoutNd, nn.RNNBase)
DRAWS = 4  # of a randomised model, in each pass of an attack


class NoGradient(FhadvError):
    """A gradient attack was given a model that has no gradient."""

    def __init__(self, subject: str) -> None:
        super().__init__(f"{subject} has no gradient to follow; the digital method `strongest` needs none")


@dataclass(frozen=True)
class Checks:
    """What was found about a model.

    searched: the model itself, or the stand-in that attacks should take gradients and logits from.
    has_gradient: whether `searched` has one. spread: the standard deviation of a randomised model's margin, in logits.
    findings: a sentence for each finding, with what is done about it.
    """

    searched: Model
    has_gradient: bool = True
    spread: float = 0.0
    findings: tuple[str, ...] = ()


def check_model(model: Model, iq: Tensor) -> Checks:
    """Look for gradient masking, probabilities in place of logits, randomness and training mode.

    model: from `load_model` or `as_model`. iq: complex [batch, n] windows like those that it will be attacked on.
    """
    findings = []
    if any(layer.training for layer in model.modules() if isinstance(layer, _MODE_DEPENDENT)):
        findings.append("It was in training mode; it is attacked and judged in evaluation mode.")
    if all(isinstance(member, SpectrogramModel) for member in model.members):
        return Checks(model, findings=tuple(findings))
    if isinstance(model, UserModel) and model.gives_probabilities:
        findings.append("It returns probabilities; their logarithms serve as logits.")
    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng([]), evaluating(model):
        windows = _probe_windows(model, iq)
        searched, has_gradient = _with_gradient(model, windows)
        spread = _spread(searched, windows)
    if not has_gradient:
        findings.append("It has no gradient; only a search by queries, as in `strongest`, can attack it.")
    elif searched is not model:
        findings.append("Its gradient is masked; attacks pass through its rounding, detaching or saturation.")
    if spread:
        findings.append(f"It is randomised; attacks average {DRAWS} draws, and are judged on a fresh one.")
    return Checks(Averaged(searched, DRAWS) if spread else searched, has_gradient, spread, tuple(findings))


def _probe_windows(model: Model, iq: Tensor) -> Tensor:
    """Windows from all over the batch. Silence has no gradient on any model, so noise stands in for it."""
    count = min(max(_PROBE_SAMPLES // model.window, _FEWEST_WINDOWS), len(iq))
    windows = iq.detach()[torch.linspace(0, len(iq) - 1, count).long(), : model.window].to(model.device)
    return torch.where((windows != 0).any(1, keepdim=True), windows, torch.randn_like(windows))


def _spread(model: Model, windows: Tensor) -> float:
    with torch.no_grad():
        draws = torch.stack([model(windows) for _ in range(_PROBE_DRAWS)])
    leaders = draws.mean(0).topk(2).indices.expand(_PROBE_DRAWS, -1, -1)
    spread = float(draws.gather(2, leaders).diff().var(0).mean().sqrt())
    return spread if spread > _ROUNDING * float(draws.max() - draws.min()) else 0.0


def _share_with_gradient(model: Model, windows: Tensor) -> float:
    leaf = windows.clone().requires_grad_()
    try:
        margins = -model(leaf).topk(2).values.diff()[:, 0]
        (gradient,) = torch.autograd.grad(margins.sum(), leaf)
    except RuntimeError:  # the output is cut off from the input, or some step has no derivative
        return 0.0
    alive = gradient.abs().nan_to_num(0, 0).amax(1) > 0
    if isinstance(model, UserModel) and model.gives_probabilities:
        alive &= margins < _SATURATED
    return float(alive.float().mean())


def _with_gradient(model: Model, windows: Tensor) -> tuple[Model, bool]:
    """The model or an unmasked stand-in, whichever has a gradient on more windows; and whether that is any."""
    best, share = model, _share_with_gradient(model, windows)
    for source in (None, *_logit_layers(model, windows)) if share < 1 else ():
        stand_in = Unmasked(model, source)
        if (found := _share_with_gradient(stand_in, windows)) > share:
            best, share = stand_in, found
    return best, share > 0


def _logit_layers(model: Model, windows: Tensor) -> list[nn.Module]:
    """Submodules whose outputs look like logits and pick the model's own classes, in the order in which they ran."""
    outputs: dict[nn.Module, Any] = {}
    layers = list(model.modules())[1:]
    with torch.no_grad(), hooked(layers, after=lambda layer, _, output: outputs.update({layer: output})):
        logits = model(windows)
    return [
        layer
        for layer, output in outputs.items()
        if isinstance(output, Tensor)
        and output.shape == logits.shape
        and not is_probabilities(output)
        and torch.equal(logits.gather(1, output.argmax(1, keepdim=True))[:, 0], logits.amax(1))
    ]

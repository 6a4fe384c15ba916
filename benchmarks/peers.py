"""Other libraries' attacks behind one interface, and a contest between attacks on one model."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import foolbox
import torch
import torchattacks
from torch import Tensor, nn

from gr_fhadv.attacks import Attack
from gr_fhadv.models import Model

SPAN = 32.0  # peers want features from 0 to 1; no sample comes near the ends
Runner = Callable[[Tensor, Tensor], Tensor]  # complex windows of unit signal power and labels to perturbed windows


class Outcome(NamedTuple):
    """seconds: of CPU time. psr_db: [windows], infinite where the model is still right."""

    name: str
    seconds: float
    psr_db: Tensor

    def left(self, psr_db: float) -> int:
        """How many windows are not won within this PSR."""
        return int((self.psr_db > psr_db + 0.01).sum())

    @property
    def median_db(self) -> float:
        return float(self.psr_db.median())


class _AsImage(nn.Module):
    """Square Attack needs a picture, so the samples are folded into one."""

    def __init__(self, model: nn.Module, temperature: float) -> None:
        super().__init__()
        self.model, self.temperature = model, temperature
        self.anchor = nn.Parameter(torch.zeros(1), requires_grad=False)  # torchattacks finds the device by a weight

    def forward(self, image: Tensor) -> Tensor:
        return self.model(from_image(image)) / self.temperature


def to_image(iq: Tensor) -> Tensor:
    side = 1 << (iq.shape[1].bit_length() // 2)
    return torch.view_as_real(iq).view(len(iq), -1, side, side) / SPAN + 0.5


def from_image(image: Tensor) -> Tensor:
    return torch.view_as_complex((image.reshape(len(image), -1, 2) - 0.5) * SPAN)


class _FMN(foolbox.attacks.L2FMNAttack):
    """Foolbox 3.3.4 never projects in this attack (it scales by norms / norms), which costs it 3 to 7 dB."""

    def project(self, x: Any, x0: Any, epsilon: Any) -> Any:
        return x0 + (x - x0) * (epsilon / (x - x0).flatten(1).norms.l2(axis=1)).minimum(1).reshape((-1, 1, 1, 1))


class Peers:
    """Each method gives a `Runner`. Step sizes are shares of what `psr_db` allows.

    temperature: divides the logits, so that cross-entropy's gradient does not underflow on a sure window.
    """

    def __init__(self, model: Model, psr_db: float, temperature: float = 10.0) -> None:
        self.module = _AsImage(model, temperature).eval()
        self._foolbox = foolbox.PyTorchModel(self.module, (0, 1))
        self._epsilon = math.sqrt(10 ** (psr_db / 10) / 2) / SPAN
        self._radius = self._epsilon * math.sqrt(2 * model.window)
        self._batch = max(min((1 << 19) // model.window, 1024), 1)  # their fastest on a CPU

    def _runner(self, attack: Callable[[Tensor, Tensor], Tensor]) -> Runner:
        def run(iq: Tensor, labels: Tensor) -> Tensor:
            parts = zip(iq.split(self._batch), labels.split(self._batch), strict=True)
            return torch.cat([from_image(attack(to_image(part), truth).detach()) for part, truth in parts])

        return run

    def _from_foolbox(self, attack: Any, **limit: float) -> Runner:
        return self._runner(lambda image, labels: attack.run(self._foolbox, image, labels, **limit))

    def l2_pgd(self, steps: int, size: float) -> Runner:
        attack = foolbox.attacks.L2PGD(rel_stepsize=size, steps=steps, random_start=False)
        return self._from_foolbox(attack, epsilon=self._radius)

    def torch_l2_pgd(self, steps: int, size: float) -> Runner:
        return self._runner(torchattacks.PGDL2(self.module, self._radius, size * self._radius, steps, False, 1e-30))

    def pgd(self, steps: int, size: float) -> Runner:
        return self._from_foolbox(foolbox.attacks.LinfPGD(rel_stepsize=size, steps=steps), epsilon=self._epsilon)

    def torch_pgd(self, steps: int, size: float) -> Runner:
        return self._runner(torchattacks.PGD(self.module, self._epsilon, size * self._epsilon, steps))

    def mi_fgsm(self, steps: int, size: float) -> Runner:
        attack = foolbox.attacks.LinfMomentumIterativeFastGradientMethod(rel_stepsize=size, steps=steps)
        return self._from_foolbox(attack, epsilon=self._epsilon)

    def torch_mi_fgsm(self, steps: int, size: float) -> Runner:
        return self._runner(torchattacks.MIFGSM(self.module, self._epsilon, size * self._epsilon, steps))

    def ddn(self, steps: int, size: float) -> Runner:
        """Its steps are fixed at 1 and less, so their size is set by scaling its input."""
        scale, attack = 1 / (size * self._radius), foolbox.attacks.DDNAttack(init_epsilon=0.5 / size, steps=steps)
        scaled = foolbox.PyTorchModel(self.module, (0, scale), preprocessing={"std": scale})
        return self._runner(lambda image, labels: attack.run(scaled, image * scale, labels) / scale)

    def fmn(self, steps: int, size: float) -> Runner:
        return self._from_foolbox(_FMN(steps=steps, max_stepsize=size * self._radius, gamma=0.1))

    def apgd(self, steps: int, loss: str) -> Runner:
        return self._runner(torchattacks.APGD(self.module, "L2", self._radius, steps, loss=loss))

    def square(self, steps: int, share: float) -> Runner:
        return self._runner(torchattacks.Square(self.module, "L2", self._radius, steps, p_init=share))


def ours(attack: Attack, model: Model) -> Runner:
    return lambda iq, labels: attack(model, iq, labels, signal_power=1).iq


def measure(name: str, runner: Runner, model: Model, iq: Tensor, labels: Tensor) -> Outcome:
    """Time a runner, and judge its windows by a fresh pass of the model."""
    torch.manual_seed(0)
    began = time.process_time()
    perturbed = runner(iq, labels)
    seconds = time.process_time() - began
    with torch.no_grad():
        right = torch.cat([model(part).argmax(1) for part in perturbed.split(512)]) == labels
    return Outcome(name, seconds, (10 * (perturbed - iq).abs().square().mean(1).log10()).masked_fill(right, math.inf))

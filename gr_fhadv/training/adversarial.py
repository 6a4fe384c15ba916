"""Adversarial training: the classifier learns from windows that were attacked against its current weights."""

from torch import Tensor

from gr_fhadv.attacks.digital.rounds import Pace
from gr_fhadv.attacks.methods.bpnt_jsma import BPNTJSMA
from gr_fhadv.attacks.problem import Problem
from gr_fhadv.datasets.generated import Batch
from gr_fhadv.models.base import Model
from gr_fhadv.training.classifier import Hardening

_STEPS = 4


class _Sparring(BPNTJSMA):
    """Dithered from the first step. Against plain steps, a network just learns to hide its gradient."""

    def paces(self, problem: Problem) -> list[Pace]:
        return [Pace(dither=1 - number / _STEPS) for number in range(_STEPS)]


def hardening(psr_db: float = -10.0) -> Hardening:
    """Attack all but every third window with a few large BPNT-JSMA steps, at full power."""
    size = 0.6 * (10 ** (psr_db / 10) / (2 * BPNTJSMA.fraction)) ** 0.5
    attack = _Sparring(preset="spectral", psr_db=psr_db, steps=_STEPS, step=size, price=0.5, early_stop=False)

    def harden(model: Model, batch: Batch) -> Tensor:
        # In deep noise a full-power digital attack really makes another class, so nothing could be learnt.
        share = (10 ** (batch.snr_db / 10)).nan_to_num(1).clamp_max(1)
        rows = [row for row in range(len(batch.iq)) if row % 3 and share[row] > 0.05]
        iq = batch.iq.clone()
        if rows:
            iq[rows] = attack(model, iq[rows], batch.labels[rows], signal_power=(batch.power * share)[rows]).iq
        return iq

    return harden

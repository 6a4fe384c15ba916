"""Projected gradient descent in the L2 norm, the textbook attack where the budget is a power."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gr_fhadv.attacks.digital.rounds import DEFAULT_STEPS, Pace, rounds
from gr_fhadv.attacks.digital.search import Search
from gr_fhadv.attacks.digital.spectral import reads_spectra, search_on_spectra
from gr_fhadv.attacks.iterative import IterativeAttack
from gr_fhadv.attacks.problem import Problem
from gr_fhadv.attacks.step import AirSizes, Step

# These left the fewest validation windows standing, on the shipped networks and on small modulation classifiers.
_FIRST_STEP = 1.5  # of the length that the PSR allows
_SHRINKING = 0.12  # of the step, over a round


@dataclass(kw_only=True)
class L2PGD(IterativeAttack):
    """Madry et al.'s method in the L2 norm: each step follows the gradient itself, not its sign.

    `step` is the RMS change of an I or Q value in a round's first step; later steps shrink. The rounds, with their
    restarts and dither, are those of `BPNTJSMA`.
    """

    default_steps = DEFAULT_STEPS
    air = AirSizes(steps=500, epsilon=60.0, step=0.4)

    def sizes(self, full: Tensor, epsilon: Tensor | None, features: int) -> tuple[Tensor, Tensor]:
        epsilon = torch.full_like(full, math.inf) if epsilon is None else epsilon
        return epsilon, _FIRST_STEP * torch.minimum(full, epsilon)

    def paces(self, problem: Problem) -> list[Pace]:
        return rounds(problem, self.step_cap)

    def search(self, problem: Problem) -> Search:
        # An orthonormal transform does not change an L2 step, so where it saves the model's own FFTs it is used.
        if reads_spectra(problem.model) and (self.step, self.epsilon, problem.mask) == (None, None, None):
            return search_on_spectra(problem, self.new_search, super().search)
        return super().search(problem)

    def propose(self, step: Step) -> Tensor:
        gradient = step.gradient()
        rms = torch.linalg.vector_norm(gradient, dim=1, keepdim=True) / math.sqrt(gradient.shape[1])
        gain = step.size * _SHRINKING**step.progress / rms
        return step.delta.addcmul_(gradient, gain.nan_to_num(0, 0, 0))

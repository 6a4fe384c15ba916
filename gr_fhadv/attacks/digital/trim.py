"""After a digital attack has won: walk along the decision boundary, toward less power."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.linalg import vecdot, vector_norm

from gr_fhadv.attacks.digital.search import Search
from gr_fhadv.attacks.problem import input_gradient

# Tuned on validation windows of the shipped networks and of small modulation classifiers, for the least power.
_FIRST_TURN, _LAST_TURN = 0.8, 0.2  # the share of the way to the nearest point of the linearised boundary
_LONGEST_MOVE = 0.45  # as a share of the perturbation's length
_MOMENTUM = 0.3
_LEAST_GROWTH, _MOST_GROWTH = (0.8, 0.95), 1.2  # of the length in one step; the least after a win, and after a loss
_RESCALES = 2  # the last steps only rescale, which needs no gradient
# A win on the boundary itself would not outlast rounding. These are shares of the perturbation's length beyond it.
_AIM, _LEAST = 1.5e-3, 2e-4

Choice = Callable[[Tensor], Tensor]  # scores, which are used up, to 1 on the features that may join and 0 elsewhere


def trim(search: Search, steps: int, choose: Choice) -> None:
    """Replace each winning perturbation by the weakest that wins too, within `steps` steps and the step cap."""
    won = (search.lead > search.margin) & (search.spent > 0) & (search.steps < search.rule.steps)
    if steps and won.any():
        search.in_batches(partial(_trim_rows, search, steps, choose), torch.nonzero(won)[:, 0])


def _trim_rows(search: Search, steps: int, choose: Choice, rows: Tensor) -> Tensor:
    goal, clean = search.problem.goal.rows(rows), search.clean.index_select(0, rows)
    delta, energy, taken = search.delta.index_select(0, rows), search.spent[rows], search.steps[rows]
    turns, before = max(steps - _RESCALES, (steps + 1) // 2), delta
    for number in range(steps + 1):
        leaf = (clean + delta).requires_grad_()
        with torch.set_grad_enabled(number < turns):
            logits = search.logits_of(leaf)
            lead = goal.margin(logits) - search.margin
        if number < turns:
            gradient = search.budget.masked(rows, input_gradient(lead.sum(), leaf))
            outward = vecdot(gradient, delta).abs()  # what doubling delta would add to the lead
        lead = lead.detach()
        better = (lead > _LEAST * outward) & (energy < search.spent[rows]) & (taken + number <= search.rule.steps)
        if better.any():
            search.store(rows[better], delta[better], energy[better], logits.detach()[better])
            search.steps[rows[better]] = taken[better] + number
        if number < turns:
            unused = delta.clone().eq_(0)
            gradient *= choose(gradient.abs().mul_(unused)).sub_(unused).add_(1)
            moved, before = delta - before, delta.clone()
            share = _FIRST_TURN * (_LAST_TURN / _FIRST_TURN) ** (number / max(turns - 1, 1))
            _turn(delta, moved, gradient, lead, share)
        else:  # Newton's step along delta, which overshoots a little where the win was lost
            shortfall = (-lead / outward).nan_to_num(0) * torch.where(lead < 0, 1.3, 1)
            delta *= (1 + _AIM + shortfall).clamp(_LEAST_GROWTH[0], _MOST_GROWTH)[:, None]
        energy = search.budget.project(rows, delta)
    return rows


def _turn(delta: Tensor, moved: Tensor, gradient: Tensor, lead: Tensor, share: float) -> None:
    """In place: move onto the linearised boundary, and this share of the way along it toward its nearest point."""
    steepness, length = vector_norm(gradient, dim=1), vector_norm(delta, dim=1)
    outward = vecdot(gradient, delta) / steepness
    along = (share + _AIM) * outward - lead / steepness
    distance = (along**2 - 2 * share * along * outward + (share * length) ** 2).clamp_min(0).sqrt()
    part = (_LONGEST_MOVE * length / distance).clamp_max(1).nan_to_num(0)
    normal = part * along - _MOMENTUM * vecdot(gradient, moved) / steepness  # momentum acts only along the boundary
    delta.mul_((1 - part * share)[:, None]).add_(moved, alpha=_MOMENTUM)
    delta.addcmul_(gradient, (normal / steepness).nan_to_num(0, 0, 0)[:, None])
    # The linearisation can be far out, as on an LSTM, so the length may change only so much.
    growth = vector_norm(delta, dim=1) / length
    allowed = torch.maximum(growth, torch.where(lead > 0, *_LEAST_GROWTH)).clamp_max(_MOST_GROWTH)
    delta *= (allowed / growth).nan_to_num(0, 0, 0)[:, None]

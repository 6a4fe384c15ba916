"""After a digital attack has won: walk along the decision boundary, toward less power."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from gr_fhadv.attacks.digital.search import Search
from gr_fhadv.attacks.problem import input_gradient
from gr_fhadv.attacks.step import tangential

# Tuned on validation windows of the shipped networks, for the least power in ten steps.
_FIRST_TURN, _LAST_TURN = 0.4, 0.04  # the length of a step, as a share of the perturbation's
_TRUST = 0.3  # how much of the gain that the gradient promises for a step is counted on
_SCALE_LIMITS = 0.7, 1.15
_AIM, _LEAST_LEAD = 0.25, 0.1  # logits; a win on the boundary itself would not outlast rounding

Choice = Callable[[Tensor], Tensor]  # signed saliency to each feature's move: -1, 0 or 1


def trim(search: Search, steps: int, choose: Choice) -> None:
    """Replace each winning perturbation by the weakest that wins too, within `steps` steps and the step cap."""
    won = (search.problem.goal.margin(search.logits) > search.rule.margin) & (search.spent > 0)
    if steps and won.any():
        search.in_batches(partial(_trim_rows, search, steps, choose), torch.nonzero(won)[:, 0])


def _trim_rows(search: Search, steps: int, choose: Choice, rows: Tensor) -> Tensor:
    goal, clean = search.problem.goal.rows(rows), search.clean.index_select(0, rows)
    delta, energy, taken = search.delta.index_select(0, rows), search.spent[rows], search.steps[rows]
    last = min(steps, search.rule.steps - int(taken.min()))
    for number in range(last + 1):
        leaf = (clean + delta).requires_grad_()
        with torch.set_grad_enabled(number < last):
            logits = search.logits_of(leaf)
            lead = goal.margin(logits) - search.rule.margin
            total = lead.sum()
        better = (lead > _LEAST_LEAD) & (energy < search.spent[rows]) & (taken + number <= search.rule.steps)
        for index in torch.nonzero(better)[:, 0].tolist():
            row = int(rows[index])
            search.delta[row], search.logits[row] = delta[index], logits.detach()[index]
            search.spent[row], search.steps[row] = energy[index], taken[index] + number
        if number < last:
            turn = _FIRST_TURN + (_LAST_TURN - _FIRST_TURN) * number / max(steps - 1, 1)
            _step(delta, search.budget.masked(rows, input_gradient(total, leaf)), lead.detach(), turn, choose)
            energy = search.budget.project(rows, delta)
    return rows


def _step(delta: Tensor, gradient: Tensor, lead: Tensor, turn: float, choose: Choice) -> None:
    """In place: turn `delta` toward the salient features, and scale it to where the lead should just remain."""
    length = torch.linalg.vector_norm(delta, dim=1)
    outward = torch.linalg.vecdot(gradient, delta)  # what doubling delta would add to the lead
    sideways = tangential(gradient, delta)
    moves = choose(sideways.clone())
    size = turn * length / torch.linalg.vector_norm(moves, dim=1).clamp_min(1)
    spare = lead + _TRUST * size * torch.linalg.vecdot(moves, sideways) - _AIM
    scale = (1 - spare / outward.clamp_min(1e-3)).clamp(*_SCALE_LIMITS)
    delta.addcmul_(moves, size[:, None])
    delta *= (scale * length / torch.linalg.vector_norm(delta, dim=1)).nan_to_num(0, 0, 0)[:, None]

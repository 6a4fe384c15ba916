"""Several models as one, for making attacks that carry over to a model left out."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.choice import choose_plan


class Ensemble(Model):
    """Its logits are the mean of its members', which share their window, rate, classes and any hop plan."""

    def __init__(self, members: Sequence[Model]) -> None:
        first = members[0]
        require(
            len({(member.window, member.sample_rate, len(member.labels)) for member in members}) == 1,
            "the models of an ensemble must share their window, sample rate and number of classes",
        )
        super().__init__(first.window, first.labels)
        self._members = nn.ModuleList(members)
        self._listed = tuple(members)
        self.name = "+".join(member.name for member in members)
        self.sample_rate = first.sample_rate
        if any(member.plan for member in members):
            self.plan = choose_plan(None, *((f"model {member.name}", member.plan) for member in members))

    @property
    def members(self) -> tuple[Model, ...]:
        return self._listed

    def forward(self, iq: Tensor) -> Tensor:
        return torch.stack([member(iq) for member in self._listed]).mean(0)

"""A classical listener, as a reference: follow the strongest ridge and count its hops."""

import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.models.base import Model
from gr_fhadv.models.front_end import power_of
from gr_fhadv.waveform.plan import HopPlan


class RidgeListener(Model):
    """It has no weights and no gradient, so it can judge an attack but not guide one."""

    name = "ridge"
    plan: HopPlan

    def __init__(self, plan: HopPlan) -> None:
        super().__init__(plan.window, plan.labels)
        self.plan, self.sample_rate = plan, plan.sample_rate
        labels = range(len(plan.classes))
        # Bins half a channel wide put one on each channel's centre. A ridge must last a quarter hop to count.
        self._fft = min(round(2 * plan.sample_rate / plan.spacing(0)), plan.window // 16)
        self._centres = torch.cat([torch.from_numpy(plan.centres(label)) for label in labels]).unique()
        self._quarter_hop = max(min(map(plan.hop_samples, labels)) // self._fft // 4, 1) | 1
        self._hops = torch.tensor([plan.window / plan.hop_samples(label) for label in labels])
        self._bands = torch.tensor([kind.band for kind in plan.classes])

    def forward(self, iq: Tensor) -> Tensor:
        """It counts on the CPU, and returns its logits on the samples' device."""
        bins = (self._centres / self.plan.sample_rate * self._fft).round().long() % self._fft
        power = power_of(torch.fft.fft(iq.detach().cpu().unfold(1, self._fft, self._fft))[..., bins])
        width = self._quarter_hop
        ridge = functional.avg_pool1d(power.transpose(1, 2), width, 1).argmax(1)
        counts = []
        for row in ridge:
            channels, lengths = row.unique_consecutive(return_counts=True)
            counts.append(len(channels[lengths >= width].unique_consecutive()) - 1)
        frequency = self._centres[ridge][..., None]
        in_band = ((frequency > self._bands[:, 0]) & (frequency < self._bands[:, 1])).float().mean(1)
        # Hops too near a window's ends to be counted lower the count by about half a hop.
        mismatch = (torch.tensor(counts).clamp_min(1)[:, None] + 0.5).log() - self._hops.log()
        # The weights only set the logits' scale: the wrong band costs 20, and twice the hop rate about 7.
        return torch.sub(20 * in_band, 10 * mismatch.abs()).to(iq.device)

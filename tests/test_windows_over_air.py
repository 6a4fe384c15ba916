import math

import pytest
import torch
from torch import nn

from gr_fhadv import FhadvError
from gr_fhadv.attacks import BPNTJSMA, FGSM, L2PGD, MIFGSM, PGD
from gr_fhadv.attacks.air.window_channel import WindowChannel, occupied_band, out_of_band_share
from gr_fhadv.attacks.air.windows import WindowNoise

FREQUENCIES = torch.fft.fftfreq(128)


class Balance(nn.Module):
    """Whether more power lies above a carrier at 0.2 cycles a sample than below it. It also hears far out of band."""

    window, sample_rate = 128, 20e6

    def forward(self, iq):
        power = torch.fft.fft(iq).abs().square()
        offset = FREQUENCIES - 0.2
        upper = (power * offset.sign() * (offset.abs() < 0.15) + 3 * power * (FREQUENCIES < -0.2)).sum(1)
        return 30 * torch.stack([-upper, upper], 1) / power.sum(1, keepdim=True)


def lopsided(count=16, samples=128):
    """Noise from 0.1 to 0.3 cycles a sample with 62% of its power in the lower half: class 0."""
    frequencies, generator = torch.fft.fftfreq(samples), torch.Generator().manual_seed(1)
    level = ((frequencies - 0.2).abs() < 0.1) * torch.where(frequencies < 0.2, 0.62, 0.38).sqrt()
    iq = torch.fft.ifft(level * torch.exp(2j * math.pi * torch.rand(count, samples, generator=generator)))
    return iq / iq.abs().square().mean(1, keepdim=True).sqrt()


def share_wrong(iq, room=False):
    heard = WindowChannel(25, room=room).hear(iq.reshape(-1, 128).repeat(4, 1), 5, sample_rate=Balance.sample_rate)
    return float(Balance()(heard).argmax(1).float().mean())


@pytest.mark.parametrize("kind", [BPNTJSMA, L2PGD, PGD, MIFGSM, FGSM])
def test_windows_survive_the_channel_within_their_band(kind):
    iq, channel = lopsided(), WindowChannel((20, 30))
    result = kind(psr_db=-12, over_air=True, channel=channel, steps=1 if kind is FGSM else 30)(Balance(), iq, 0)
    assert share_wrong(result.iq) > 0.9 > 0.2 > share_wrong(WindowNoise(psr_db=-12)(Balance(), iq, 0).iq)
    added = torch.fft.fft(result.iq - iq, norm="ortho").abs().square()
    assert added[:, (FREQUENCIES - 0.2).abs() > 0.115].sum() < 1e-6 * added.sum()
    assert added.mean(1).max() <= 10**-1.2
    assert torch.allclose(10 * added.mean(1).log10(), result.psr_db, atol=0.01)


@pytest.mark.parametrize("gain", [1e-6, 1e4])
def test_a_window_that_is_won_reports_the_steps_that_it_took(gain):
    iq = gain * lopsided(3)
    iq[0] = 0
    result = BPNTJSMA(psr_db=-5, over_air=True)(Balance(), iq, 0)
    assert result.success.tolist() == [False, True, True]
    assert result.steps[0] == 0 < result.steps[1:].min() <= result.steps.max() < 50
    assert not result.iq[0].any()
    assert (result.iq - iq).abs().max() <= 1.4 * gain


def test_rows_of_several_windows_are_attacked_too():
    iq = lopsided(2, 1024)
    assert L2PGD(psr_db=-12, over_air=True, steps=10)(Balance(), iq, 0).success.all()


def test_windows_survive_the_room():
    iq, attack = lopsided(), L2PGD(psr_db=-6, over_air=True, channel=WindowChannel(25, room=True), steps=15)
    assert share_wrong(attack(Balance(), iq, 0).iq, room=True) > share_wrong(iq, room=True) + 0.3
    unknown_rate = Balance()
    unknown_rate.sample_rate = None
    with pytest.raises(FhadvError, match="sample_rate"):
        attack(unknown_rate, iq, 0)


def test_the_occupied_band_is_found_in_noise_and_across_the_edge():
    iq = lopsided(50) * torch.exp(2j * math.pi * 0.3 * torch.arange(128))  # now around half the sample rate
    noisy = WindowChannel(10).hear(iq)
    assert abs((noisy.abs().square().mean() - 1.1).item()) < 0.02
    band = occupied_band(noisy)
    assert band[:, FREQUENCIES.abs() > 0.42].float().mean() > 0.9
    assert band[:, FREQUENCIES.abs() < 0.37].float().mean() < 0.01
    assert out_of_band_share(noisy, WindowNoise()(Balance(), noisy).iq).max() < 1e-6
    assert out_of_band_share(noisy, noisy + 1).min() > 0.99

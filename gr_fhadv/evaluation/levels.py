"""How well a capture's level was set: clipping, and the noise floor."""

import numpy as np
from scipy import fft

from gr_fhadv.waveform.modulation import Samples

_FFT = 1024
_LEAST_PILE = 16  # values at an extreme; fewer may be chance


def clipped_values(samples: Samples) -> int:
    """I and Q values piled up at an extreme. That shows clipping whatever the converter's full scale."""
    parts, count = samples.view(np.float32), 0
    for values in (parts, -parts):
        at_top = values == values.max()
        piled, next_level = np.count_nonzero(at_top), values.max(where=~at_top, initial=-np.inf)
        is_pile = piled >= max(_LEAST_PILE, 2 * np.count_nonzero(values == next_level))
        count += piled if values.max() > 0 and is_pile else 0
    return int(count)


def noise_density(samples: Samples, rate: float, band: tuple[float, float]) -> float:
    """Power in each Hz of `band`, in Hz from the centre: the spectrogram's median, which a hopper hardly moves."""
    size = min(_FFT, len(samples))
    taper = np.blackman(size).astype(np.float32)
    power = np.abs(fft.fft(samples[: len(samples) // size * size].reshape(-1, size) * taper)) ** 2
    frequency = fft.fftfreq(size, 1 / rate)
    inside = power[:, (frequency > band[0]) & (frequency < band[1])]
    # The median of an exponential distribution is ln 2 times its mean.
    return float(np.median(inside) / np.log(2) / np.sum(taper**2) / rate)

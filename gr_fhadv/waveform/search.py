"""Finding a burst roughly, by the energy along its fixed first hops."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from gr_fhadv.waveform.burst import BurstFormat
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan

# Share of the lead's hops that must be seen. Half a second of noise reaches 0.37, a burst at 4 dB Eb/N0 0.9.
_MATCH = 0.55
_SURE_SIGMAS = 4  # a hop counts in full from this many standard deviations of the noise's energy
_SURE_SHARE = 0.02  # but not below this share of the strongest bin, whose leakage would otherwise count as hops


class Sighting(NamedTuple):
    """`start` in samples, good to about a symbol; `offset` in cycles a sample, good to a quarter channel."""

    label: int
    start: int
    offset: float


def fft_size(plan: HopPlan) -> int:
    """Two bins to a channel, unless that is longer than half a hop."""
    shortest = min(map(plan.hop_samples, range(len(plan.classes))))
    return min(round(2 * plan.sample_rate / plan.spacing(0)), shortest // 2)


class Search:
    """Slides each class's lead over a spectrogram, in time and by up to `max_offset_hz` in frequency."""

    def __init__(self, burst_format: BurstFormat, max_offset_hz: float, classes: Sequence[int]) -> None:
        plan = burst_format.plan
        labels = range(len(plan.classes))
        shortest = min(map(plan.hop_samples, labels))
        self._fft = fft_size(plan)
        self._pool = 2 if shortest >= 8 * self._fft else 1  # FFTs in a frame; a hop should keep four frames
        self.frame = self._fft * self._pool
        self.hop = max(map(plan.hop_samples, labels))
        self.lead = max(burst_format.lead_hops(label) * plan.hop_samples(label) for label in labels)
        to_bins = self._fft / plan.sample_rate
        self._reach = math.ceil(max_offset_hz * to_bins)
        edges = [round(edge * to_bins) for label in classes for edge in plan.classes[label].band]
        first, last = min(edges), max(edges)
        self._bins = np.arange(first - self._reach, last + self._reach + 1) % self._fft
        self._leads = {}  # for each class: frames a hop, and each hop's first frame and its bin
        for label in classes:
            bins = np.round(plan.centres(label)[burst_format.channels(label)] * to_bins).astype(int) - first
            hop_frames = plan.hop_samples(label) / self.frame
            frames = np.round(np.arange(len(bins)) * hop_frames).astype(int)
            self._leads[label] = round(hop_frames), list(zip(frames.tolist(), bins.tolist(), strict=True))

    def needs(self, starts: int) -> int:
        """Samples to supply in order to try that many start positions."""
        return starts + self.hop + self.lead + 3 * self.frame

    def _hop_energy(self, running: NDArray[np.float32], frames: int) -> tuple[NDArray[np.float32], ...]:
        """For a hop at each frame and bin: its energy above the noise, and how sure that is (-1 to 1)."""
        energy = running[frames:] - running[:-frames]
        noise = np.median(energy[:, ::4], axis=1, keepdims=True)
        energy -= noise
        usual = np.median(energy[::frames], axis=0)
        energy -= usual * (usual > np.median(noise))  # a DC spike, or another steady carrier
        # Capping keeps one strong hop from standing in for the whole lead.
        sigma = noise / math.sqrt(frames * self._pool)
        sure = np.maximum(_SURE_SIGMAS * sigma, _SURE_SHARE * energy.max(1, keepdims=True)).clip(1e-30)
        return energy, np.clip(energy, -sure, sure) / sure

    def __call__(self, samples: Samples, starts: int) -> Sighting | None:
        """The earliest burst that begins in the first `starts` of [needs(starts)] samples."""
        usable = len(samples) // self.frame * self.frame
        spectrum = fft.fft(samples[:usable].reshape(-1, self._fft)).take(self._bins, 1)
        power = (spectrum.real**2 + spectrum.imag**2).reshape(-1, self._pool, len(self._bins)).sum(1)
        running = np.pad(power, ((1, 0), (0, 0))).cumsum(0)
        maps = {frames: self._hop_energy(running, frames) for frames in {f for f, _ in self._leads.values()}}
        tries, beyond = math.ceil(starts / self.frame), self.hop // self.frame
        found = []
        for label, (frames, lead_hops) in self._leads.items():
            energy, sure = maps[frames]
            matches = self._along(sure, lead_hops, tries + beyond) > _MATCH * len(lead_hops)
            if matches[:tries].any():
                # A strong burst matches from a hop before its start to a hop after; its energy peaks at the start.
                earliest = int(matches.any(1).argmax())
                strength = np.where(matches, self._along(energy, lead_hops, tries + beyond), -np.inf)
                strength = strength[: earliest + 2 * beyond]
                frame, shift = np.unravel_index(strength.argmax(), strength.shape)
                sighting = Sighting(label, int(frame) * self.frame, (int(shift) - self._reach) / self._fft)
                found.append((sighting.start // self.lead, -strength.max() / frames / len(lead_hops), sighting))
        return min(found)[2] if found else None

    def _along(self, values: NDArray[np.float32], lead_hops: list[tuple[int, int]], tries: int) -> NDArray[np.float32]:
        """[tries, offsets]: the sum of `values` along the lead's hops."""
        width = 2 * self._reach + 1
        total = np.zeros((tries, width), np.float32)
        for frame, first_bin in lead_hops:
            total += values[frame : frame + tries, first_bin : first_bin + width]
        return total

"""Whether a window hops as some class of the plan does. No logit takes part, so an attack cannot win by it.

The limits here and in `slots` lie between what our own signals measure (with other pulse shapes, in rooms and under
attack) and what the kinds in `benchmarks.strangers.TUNED_ON` do.
"""

from enum import IntEnum

import numpy as np

from gr_fhadv.models.screen.slots import FADED, Slots, sort_slots
from gr_fhadv.models.screen.track import Tracks, follow_hops
from gr_fhadv.models.screen.view import Array, HopView, Picture

_LEAST_JUMP = 4.0  # times the wander within a hop; a carrier that drifts has 2.7
_LEAST_COHERENCE = 0.45  # of all hops together; a signal at five times the plan's symbol rate has 0.25
_SURE_COHERENCE = 0.62  # needed where the hops could all be parts of one wide signal
_LEAST_SHARE = 0.4  # of all that is heard: beside a stronger signal, a model's class means nothing
_SURE_SHARE = 0.75  # needed where the hops themselves leave doubt; under a -10 dB attack ours have 0.9
_LEAST_FILL = 0.7  # of the window
_CLOSE = 4.5  # channel spacings: a signal that stays within so few may just be modulated in frequency
_TONE_MEMORY = 0.8  # BPSK has under 0.5
_LEAST_CHANCE = 0.1  # that random hops lie as close together as these
_FOREIGN_LEVEL = 5.0  # times the noise; what is weaker could be ours, too faint to measure
_RESIDUE = 1e-4  # of a removed tone's power is left behind at worst, and a hundredth of that on average


class Finding(IntEnum):
    EMPTY = 0  # no signal, or only the end of a burst
    FOREIGN = 1
    PLAUSIBLE = 2  # hops like ours, but no one class's timing: one burst follows another, or a channel repeats
    HOPPING = 3


def _mean(values: Array, weights: Array) -> Array:
    return np.asarray((values * weights).sum(1) / np.maximum(weights.sum(1), 1e-9))


def _range(values: Array, chosen: Array) -> Array:
    return np.asarray(
        np.maximum(values.max(1, where=chosen, initial=-1e9) - values.min(1, where=chosen, initial=1e9), 0)
    )


def _hop_ends(tracks: Tracks, slots: Slots, spacing: Array) -> tuple[Array, Array]:
    """For each border between slots, [tracks, slots - 1]: whether a hop ends there, and whether one runs across it."""
    hop, wander, power = slots.sure | slots.hidden, tracks.wander * slots.sure, tracks.power
    between_hops = hop[:, 1:] & hop[:, :-1]
    least = np.maximum(spacing[:, None] / 2, _LEAST_JUMP * np.maximum(wander[:, 1:], wander[:, :-1]))
    jumps = np.abs(np.diff(tracks.frequency)) > least
    # An attack's tone may prolong a hop over a faded one, so that only the power changes.
    drops = np.minimum(power[:, 1:], power[:, :-1]) < FADED * np.maximum(power[:, 1:], power[:, :-1])
    burst_ends = (slots.before[:, :-1] & slots.sure[:, 1:]) | (slots.sure[:, :-1] & slots.after[:, 1:])
    return (between_hops & (jumps | drops)) | burst_ends, between_hops & ~jumps & ~drops


def _keyed_tones(tracks: Tracks, strong: Array, channel: Array, channels: int) -> Array:
    """[tracks]: unmodulated, and too close together or too evenly stepped for random hops, as FSK and sweeps are.

    channel: [tracks, slots], the frequencies in channel spacings. channels: in the band.
    """
    unmodulated = _mean(tracks.memory, tracks.length * strong) > _TONE_MEMORY
    if not unmodulated.any():
        return unmodulated
    count, span = np.maximum(strong.sum(1), 2), np.minimum(_range(channel, strong) / channels, 1)
    chance = count * span ** (count - 1) - (count - 1) * span**count  # the distribution of a uniform sample's range
    steps = np.where(strong[:, 1:] & strong[:, :-1], np.diff(channel), np.nan) % channels  # a sweep's return is one too
    alike = (np.diff(np.sort(steps)) < 0.5).sum(1)
    return np.asarray(unmodulated & ((count < 3) | (chance < _LEAST_CHANCE) | (2 * alike >= np.maximum(count - 2, 1))))


def _assess(view: HopView, picture: Picture, tracks: Tracks, tones: Array) -> tuple[Array, Array, Array]:
    """Which tracks are a class's hops, and which a fragment of them, [tracks]; and hops like ours, [tracks, slots]."""
    slots, spacing = sort_slots(view, picture, tracks), view.spacings[tracks.label]
    length, sure, hop = tracks.length, slots.sure, slots.sure | slots.hidden

    # Dwell: some hop ends at both its slot's borders, few run across one, and no slot holds anything else.
    ends, crossings = _hop_ends(tracks, slots, spacing)
    timed = (ends[:, 1:] & ends[:, :-1]).any(1) & (ends.sum(1) > crossings.sum(1))
    explained = hop | slots.before | slots.after | ~slots.telling
    unbroken = explained.all(1) & ((slots.hidden & slots.telling).sum(1) <= sure.sum(1))

    # Jumps: the hops lie on several channels, and not as the tones of FSK or a sweep do.
    channel = tracks.frequency / spacing[:, None]
    placed = slots.strong | (sure & (tracks.wander < spacing[:, None]))  # noise lends a faint slot any frequency
    span, keyed = _range(channel, placed), _keyed_tones(tracks, slots.strong, channel, view.plan.channels)
    close = span < _CLOSE
    steady = span * spacing > 2 * _LEAST_JUMP * _mean(tracks.wander, length * slots.strong)
    moves = (span > 0.5) & steady & ~keyed & ~(close & (slots.hidden & slots.telling).any(1))

    # Width and power: the hops are narrow, and they are most of what there is.
    narrow = _mean(tracks.coherence, length * sure) > np.where(span < 2 * _CLOSE, _SURE_COHERENCE, _LEAST_COHERENCE)
    share = np.where(close | (_mean(sure, length) < _LEAST_FILL), _SURE_SHARE, _LEAST_SHARE)
    level, tone = _mean(tracks.power * hop, length), tones.max(1)[tracks.window]
    dominant = level > np.maximum(share * picture.signal[tracks.window], _RESIDUE / 100 * tone)
    # What stays close to a stronger carrier is its sidebands.
    carrier = (view.first_bin + tones.argmax(1)[tracks.window]) / view.fft * view.rate / spacing
    dominant &= (tone < level) | (np.abs(channel - carrier[:, None]).max(1, where=placed, initial=0) > _CLOSE)

    ours, filled = unbroken & narrow & dominant, _mean(hop, length) > _LEAST_FILL
    hopping, at_one_end = ours & filled & timed & moves, slots.before.any(1) != slots.after.any(1)
    some_end = np.bincount(tracks.window, ends.any(1))[tracks.window] > 0  # in any track of the same window
    return hopping, ours & ~filled & at_one_end, sure & (narrow & ~keyed & some_end)[:, None]


def check_hops(view: HopView, picture: Picture, tones: Array) -> Array:
    """A `Finding` for each window. tones: [batch, bins], the picture's `steady` before any was removed."""
    tracks, residue = follow_hops(view, picture), _RESIDUE * tones.max(1)
    hopping, fragment, like_ours = _assess(view, picture, tracks, tones)
    loudest = picture.parts[..., view.heard].max((1, 2))
    findings = np.where(loudest > np.maximum(_FOREIGN_LEVEL * picture.noise, residue), Finding.FOREIGN, Finding.EMPTY)
    findings[tracks.window[fragment]] = Finding.EMPTY
    findings[tracks.window[hopping]] = Finding.HOPPING
    for window in np.flatnonzero(findings != Finding.HOPPING):
        own = tracks.window == window
        power = np.take_along_axis((tracks.power * like_ours)[own], tracks.slot_of[own], 1).max(0)  # of any class's hop
        if (power > 0).mean() > _LEAST_FILL and power.mean() > _LEAST_SHARE * picture.signal[window]:
            findings[window] = Finding.PLAUSIBLE
    return findings

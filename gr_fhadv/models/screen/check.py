"""Whether a window hops as some class of the plan does. No logit takes part, so an attack cannot win by it.

The limits lie between what our own signals measure (with other pulse shapes, in rooms and under attack) and what
the kinds in `benchmarks.strangers.TUNED_ON` do.
"""

from enum import IntEnum

import numpy as np

from gr_fhadv.models.screen.track import Tracks, follow_hops
from gr_fhadv.models.screen.view import Array, HopView, Picture

_LEAST_LENGTH, _TELLING_LENGTH = 0.12, 0.25  # of a slot at a window's end: to count for a class, and against it
_SIGMAS = 5.0  # above the noise, which the best of a band's bins and timings rarely reaches by chance
_LEAST_EVENNESS = 0.1, 0.6  # for hops of few symbols, whose envelope swings most, and for long ones
_LEAST_COHERENCE, _MEAN_COHERENCE = 0.25, 0.45  # square pulses at twice the plan's symbol rate have 0.6
_TONE_MEMORY = 0.8  # BPSK has under 0.5
_FADED = 0.25  # of the strongest hop: an attack or another emitter may hide a weaker one
_DEEP_FADE = 0.025  # of the strongest hop: noise above this may hide a hop altogether
_LEAST_JUMP = 4.0  # times the wander within a hop; a carrier that drifts has 2.7
_LEAST_SHARE = 0.4  # of all that is heard: beside a stronger signal, a model's class means nothing
_SURE_SHARE = 0.7  # needed to take a hop for hidden, or for missing since the burst has ended
_LEAST_FILL = 0.7  # of the window
_LEAST_CHANCE = 0.1  # that random hops lie as close together
_FOREIGN_LEVEL = 5.0  # times the noise; what is weaker could be ours, too faint to measure
_RESIDUE = 1e-4  # of a removed tone's power, at most, is left behind


class Finding(IntEnum):
    EMPTY = 0  # no signal, or only the end of a burst
    FOREIGN = 1
    PLAUSIBLE = 2  # hops like ours, but no one class's timing: one burst follows another, or a channel repeats
    HOPPING = 3


def _mean(values: Array, weights: Array) -> Array:
    return np.asarray((values * weights).sum(1) / np.maximum(weights.sum(1), 1e-9))


def _keyed_tones(view: HopView, tracks: Tracks, good: Array) -> Array:
    """[tracks]: unmodulated, and too close together or too evenly stepped for random hops, as FSK and sweeps are."""
    unmodulated = _mean(tracks.memory, tracks.length * good) > _TONE_MEMORY
    if not unmodulated.any():
        return unmodulated
    spacing, count = view.spacings[tracks.label], np.maximum(good.sum(1), 2)
    width, frequency = spacing * view.plan.channels, tracks.frequency
    span = ((frequency.max(1, where=good, initial=-1e99) - frequency.min(1, where=good, initial=1e99)) / width).clip(
        0, 1
    )
    chance = count * span ** (count - 1) - (count - 1) * span**count  # the distribution of a uniform sample's range
    steps = np.where(good[:, 1:] & good[:, :-1], np.diff(frequency), np.nan) / spacing[:, None]
    apart = np.abs(np.diff(np.sort(steps % view.plan.channels)))  # a sweep's return is a step too
    alike = (apart < 0.5).sum(1)
    return np.asarray(unmodulated & ((count < 3) | (chance < _LEAST_CHANCE) | (2 * alike >= np.maximum(count - 2, 1))))


def _assess(view: HopView, picture: Picture, tracks: Tracks, residue: Array) -> tuple[Array, Array, Array]:
    """Which tracks are a class's hops, and which a fragment of them, [tracks]; and the sure hops, [tracks, slots]."""
    length, power, (lower, upper) = tracks.length, tracks.power, view.bands[tracks.label].T[..., None]
    seen, telling = length > _LEAST_LENGTH, length > _TELLING_LENGTH
    strongest = (power * telling).max(1, keepdims=True)
    looks = np.maximum(length * view.dwells[tracks.label][:, None] * view.stride / view.fft, 1)
    heard = seen & (power > np.maximum(_SIGMAS * tracks.noise / np.sqrt(looks), 1e-4 * strongest))
    symbols = view.dwells[tracks.label][:, None] * view.stride / view.rate * view.plan.symbol_rate
    even = tracks.evenness > np.clip(0.03 * symbols - 0.1, *_LEAST_EVENNESS)  # 0.2 for 10 symbols, 0.5 for 20
    good = heard & even & (tracks.coherence > _LEAST_COHERENCE)
    good &= (tracks.frequency > lower) & (tracks.frequency < upper)
    in_noise_burst = tracks.noise > 2 * picture.noise[tracks.window, None] + 1e-3 * strongest
    begun, unfinished = np.logical_or.accumulate(heard, 1), np.logical_or.accumulate(heard[:, ::-1], 1)[:, ::-1]
    under_noise = begun & unfinished & (tracks.noise > _DEEP_FADE * strongest)
    hidden = seen & ~good & (heard | in_noise_burst | under_noise) & (power < _FADED * strongest)
    hop, before, after = good | hidden, ~begun & ~hidden, ~unfinished & ~hidden

    # Dwell: a hop with a jump at both ends. The silence around a burst marks an end as well as a jump does.
    pairs = hop[:, 1:] & hop[:, :-1]
    wander = tracks.wander * good
    least = np.maximum(
        view.spacings[tracks.label][:, None] / 2, _LEAST_JUMP * np.maximum(wander[:, 1:], wander[:, :-1])
    )
    jumped = pairs & (np.abs(np.diff(tracks.frequency)) > least)
    weaker, stronger = np.minimum(power[:, 1:], power[:, :-1]), np.maximum(power[:, 1:], power[:, :-1])
    changed = jumped | (pairs & (weaker < _FADED * stronger))  # an attack's tone may prolong a hop into a faded one
    ends = changed | ((seen & before)[:, :-1] & good[:, 1:]) | (good[:, :-1] & (seen & after)[:, 1:])
    timed = (ends[:, 1:] & ends[:, :-1]).any(1) & jumped.any(1) & (2 * changed.sum(1) > pairs.sum(1))

    unbroken = (hop | before | after | ~telling).all(1) & ((hidden & telling).sum(1) <= good.sum(1))
    narrow = _mean(tracks.coherence, length * good) > _MEAN_COHERENCE
    level, signal = _mean(power * heard, length), picture.signal[tracks.window]
    ours = (
        unbroken
        & narrow
        & (
            level
            > np.maximum(
                np.where(_mean(good, length) > 0.8, _LEAST_SHARE, _SURE_SHARE) * signal, 0.01 * residue[tracks.window]
            )
        )
    )
    filled = _mean(hop, length) > _LEAST_FILL
    at_one_end = (seen & before).any(1) != (seen & after).any(1)
    keyed = _keyed_tones(view, tracks, good & (power > _FADED * strongest))
    hopping = ours & filled & timed & ~keyed
    return hopping, ours & ~filled & at_one_end, good & (narrow & ~keyed & ends.any(1))[:, None]


def check_hops(view: HopView, picture: Picture, tone_power: Array) -> Array:
    """A `Finding` for each window. tone_power: [batch], the strongest steady bin before any tone was removed."""
    tracks, residue = follow_hops(view, picture), _RESIDUE * tone_power
    hopping, fragment, good = _assess(view, picture, tracks, residue)
    loudest = picture.parts[..., view.heard].max((1, 2))
    findings = np.where(loudest > np.maximum(_FOREIGN_LEVEL * picture.noise, residue), Finding.FOREIGN, Finding.EMPTY)
    findings[tracks.window[fragment]] = Finding.EMPTY
    findings[tracks.window[hopping]] = Finding.HOPPING
    for window in np.flatnonzero(findings != Finding.HOPPING):
        own = tracks.window == window
        covered = np.take_along_axis(good[own], tracks.slot_of[own], 1).any(0)
        heard = np.take_along_axis((tracks.power * good)[own], tracks.slot_of[own], 1).max(0).mean()
        if covered.mean() > _LEAST_FILL and heard > _LEAST_SHARE * picture.signal[window]:
            findings[window] = Finding.PLAUSIBLE
    return findings

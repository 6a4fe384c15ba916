"""What each slot of a track holds: a hop, a hop that something hides, or nothing."""

from typing import NamedTuple

import numpy as np

from gr_fhadv.models.screen.track import Tracks
from gr_fhadv.models.screen.view import Array, HopView, Picture

FADED = 0.25  # of the strongest hop: an attack or another emitter may hide a weaker one
_UNEVEN = 0.15  # of the strongest hop: what is weaker and fills only part of a slot may be a -10 dB attack
_DEEP_FADE = 0.025  # of the strongest hop: noise above this may hide a hop altogether
_SPLATTER = 1e-4  # of the strongest hop: without noise, its splatter reaches every bin at about this level
_SEEN, _TELLING = 0.12, 0.25  # of a slot at a window's end: enough to count for a class, and against it
_END_ROWS = 3  # a telling slot has at least so many
_SIGMAS = 5.0  # above the noise, which the best of a band's bins and timings rarely reaches by chance
_LEAST_COHERENCE = 0.25  # square pulses at twice the plan's symbol rate have 0.4 to 0.7
# Symbols in a hop, and its least evenness. Ours have more, even at half the symbol rate, whose envelope swings most.
_EVENNESS = (5, 10, 20, 40), (0.1, 0.2, 0.5, 0.6)
_DENTED, _LEAST_LEAD = 0.1, 0.5


class Slots(NamedTuple):
    """bool [tracks, slots].

    sure: one narrow hop in the class's band fills it. strong: and has not faded. hidden: a faded hop may be there.
    before, after: it is silent, as are all that precede or follow it. telling: enough of it lies in the window.
    """

    sure: Array
    strong: Array
    hidden: Array
    before: Array
    after: Array
    telling: Array


def sort_slots(view: HopView, picture: Picture, tracks: Tracks) -> Slots:
    power, samples = tracks.power, view.dwells[tracks.label][:, None] * view.stride
    seen, telling = tracks.length > _SEEN, tracks.length > _TELLING
    strongest = (power * telling).max(1, keepdims=True)
    looks = np.maximum(tracks.length * samples / view.fft, 1)
    heard = seen & (power > np.maximum(_SIGMAS * tracks.noise / np.sqrt(looks), _SPLATTER * strongest))

    lower, upper = view.bands[tracks.label].T[..., None]
    even = tracks.evenness > np.interp(samples / view.rate * view.plan.symbol_rate, *_EVENNESS)
    # A digital attack may cancel most of a hop for a while. Unlike in a shorter hop, nothing else is then stronger.
    even |= (tracks.evenness > _DENTED) & (tracks.lead > _LEAST_LEAD)
    sure = (
        heard & even & (tracks.coherence > _LEAST_COHERENCE) & (tracks.frequency > lower) & (tracks.frequency < upper)
    )

    begun, unfinished = np.logical_or.accumulate(heard, 1), np.logical_or.accumulate(heard[:, ::-1], 1)[:, ::-1]
    in_noise_burst = tracks.noise > 2 * picture.noise[tracks.window, None] + 10 * _SPLATTER * strongest
    under_noise = begun & unfinished & (tracks.noise > _DEEP_FADE * strongest)
    faded = power < FADED * strongest
    hidden = seen & ~sure & faded & np.where(heard, power < _UNEVEN * strongest, in_noise_burst | under_noise)
    # A burst that has ended is silent in all bands. A hopper that has only left this one is not.
    outer = (picture.rows[:, :_END_ROWS], picture.rows[:, -_END_ROWS:])
    loudest = np.array([(rows.mean(1) - picture.steady)[:, view.heard].max(1) for rows in outer])
    quiet = loudest[:, tracks.window, None] < np.maximum(FADED * strongest, 4 * tracks.noise.max(1, keepdims=True))
    before, after = seen & ~hidden & ~np.array([begun, unfinished]) & (quiet | ~telling)
    return Slots(sure, sure & ~faded, hidden, before, after, telling)

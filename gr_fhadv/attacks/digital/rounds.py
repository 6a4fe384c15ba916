"""The rounds in which `l2-pgd` and BPNT-JSMA go on with windows that resist."""

from typing import NamedTuple

from gr_fhadv.attacks.dither import spectrogram_networks
from gr_fhadv.attacks.problem import Problem

# Lengths that left the fewest validation windows standing, on the shipped networks and on small modulation classifiers.
_SPECTROGRAM_LENGTHS, _LENGTHS = (8, 40), (24, 24)
_MOST_RIVALS = 5
DEFAULT_STEPS = 168  # whole rounds of either kind


class Pace(NamedTuple):
    """One step's place in its round.

    progress: from 0 toward 1 over the round. dither: see `attacks.dither`.
    rival: aim at the wrong class of this rank on the clean window, 0 being the likeliest; None for any wrong class.
    restart: begin again from the clean window.
    """

    progress: float = 0.0
    dither: float = 0.0
    rival: int | None = None
    restart: bool = False


def _round(steps: int, dithered: bool = False, rival: int | None = None) -> list[Pace]:
    """A dither is whole for two fifths of its round, fades for two more, and leaves the last to the true gradient."""
    shares = [number / steps for number in range(steps)]
    restarts = rival is not None
    return [Pace(share, dithered * min(max(2 - 2.5 * share, 0), 1), rival, restarts and not share) for share in shares]


def rounds(problem: Problem, steps: int, lengths: tuple[int, int] | None = None) -> list[Pace]:
    """A pace for each of `steps` steps. The first round is plain, and takes what does not fill a later one.

    Our networks go on through a dither on their spectrogram. On other models a restart toward each wrong class in turn
    wins far more, and a dither on the samples comes last, where it cannot cost a win.
    lengths: of the first round and of each later one.
    """
    on_spectrogram = bool(spectrogram_networks(problem.model))
    first, length = lengths or (_SPECTROGRAM_LENGTHS if on_spectrogram else _LENGTHS)
    count = max(steps - first, 0) // length
    restarts = 0 if on_spectrogram or problem.goal.targets is not None else len(problem.model.labels) - 1
    paces = _round(steps - count * length)
    for number in range(count):
        paces += _round(length, rival=number) if number < min(restarts, _MOST_RIVALS) else _round(length, dithered=True)
    return paces

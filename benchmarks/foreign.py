"""How often foreign signals get a class, and our own keep theirs under interference, in rooms and under attack."""

from collections.abc import Callable, Iterable

import numpy as np
import torch

import gr_fhadv
from benchmarks import strangers
from benchmarks.common import RATE, SEED, WINDOW, row
from gr_fhadv.attacks import BPNTJSMA, FGSM, L2PGD, Attack, stream_attack
from gr_fhadv.datasets.generated import WindowSet, take
from gr_fhadv.evaluation.scoring import Score, score_verdicts
from gr_fhadv.models import Model, StreamClassifier, Verdict
from gr_fhadv.models.classifier import decide
from gr_fhadv.models.names import BUILT_IN
from gr_fhadv.waveform import ChannelStream, Transmitter, draw_room
from gr_fhadv.waveform.modulation import Samples, tone
from gr_fhadv.waveform.stream import Burst, whole

_STREAMS, _WINDOWS = 10, 10  # of each foreign kind
_SNRS = (0, 10, 30)
_RNG = np.random.default_rng(SEED)
_NOISE = strangers.noise(1 << 22, _RNG)


def noise(count: int, level_db: float) -> Samples:
    first = _RNG.integers(len(_NOISE) - count)
    return _NOISE[first : first + count] * np.float32(10 ** (level_db / 20))


def verdicts(model: Model, samples: Samples) -> list[Verdict]:
    classifier = StreamClassifier(model)
    return classifier.process(samples) + classifier.flush()


def foreign_rows(model: Model, kinds: dict[str, strangers.Maker]) -> None:
    for name, make in kinds.items():
        given = np.zeros(len(_SNRS))
        for _ in range(_STREAMS):
            samples = strangers.unit(make(_WINDOWS * WINDOW, _RNG))
            heard = (verdicts(model, samples + noise(len(samples), -snr)) for snr in _SNRS)
            given += [sum(verdict.label is not None for verdict in each) for each in heard]
        row(name, " ".join(f"{share:5.0%}" for share in given / _STREAMS / _WINDOWS))


def own_row(name: str, model: Model, bursts: Iterable[tuple[int, Samples]], air: Callable[[Samples], Samples]) -> None:
    """Each burst is a stream of its own, cut at a random place."""
    scores = []
    for label, samples in bursts:
        heard = air(samples)[_RNG.integers(WINDOW // 2) : len(samples)]
        scores += score_verdicts(verdicts(model, heard), [Burst(0, len(heard), label)], 4).bursts
    totals = Score(4, scores).totals
    right, wrong = (totals[name] / totals["windows"] for name in ("right", "wrong"))
    row(name, f"{right:6.1%}{wrong:7.1%}{abs(1 - right - wrong):7.1%}", f"{totals['windows']} windows")


def windows_row(name: str, model: Model, windows: WindowSet, attack: Attack | None = None) -> None:
    """Each window is judged alone."""
    pairs = []
    for batch in (take(windows, range(first, first + 24)) for first in range(0, len(windows), 24)):
        iq = attack(model, batch.iq, batch.labels).iq if attack else batch.iq
        pairs.append(torch.stack([decide(model, iq)[0], batch.labels]))
    given, truth = torch.cat(pairs, 1)
    shares = given == truth, (given != truth) & (given >= 0), given < 0
    row(name, "".join(f"{share.float().mean():7.1%}" for share in shares), f"{len(given)} windows")


def sent(model: Model, count: int, method: str | None = None) -> list[tuple[int, Samples]]:
    patterns = 4 * (method == "prepared")
    transmitter = Transmitter(-1, seed=SEED, patterns=patterns, key="fhadv" if patterns else "held out")
    samples, bursts = transmitter.read(transmitter.samples_for(count))
    samples = whole(stream_attack(model, method), samples, bursts) if method else samples
    return [(burst.label, samples[burst.start : burst.stop]) for burst in bursts]


def cable(samples: Samples) -> Samples:
    return samples + noise(len(samples), -10)


def room(samples: Samples) -> Samples:
    seed = int(_RNG.integers(1 << 30))
    return whole(ChannelStream(draw_room(seed), seed), samples)


def with_tone(samples: Samples, hz: float, level_db: float) -> Samples:
    return cable(samples) + tone(hz / RATE, 0, len(samples)) * np.float32(10 ** (level_db / 20))


def with_noise_bursts(samples: Samples) -> Samples:
    """1 ms long, 30% of the time."""
    on = (_RNG.random(len(samples) // 12800 + 1) < 0.3).repeat(12800)[: len(samples)]
    return cable(samples) + noise(len(samples), 20) * on


def main() -> None:
    model = gr_fhadv.load_model("compact")
    print(f"  Foreign windows with a class, at {_SNRS} dB SNR; kinds outside TUNED_ON")
    foreign_rows(model, strangers.HELD_OUT | strangers.gnuradio_kinds())
    print("  The same for kinds that no window alone can tell from ours")
    foreign_rows(model, strangers.AMBIGUOUS)
    print("  Our own: right, wrong, no class")
    for snr_db, varied in ((-20, False), (-10, False), (-10, True), (10, True)):
        name = f"single windows{', other pulse shapes' * varied}, {snr_db} dB"
        windows_row(name, model, WindowSet(model.plan, (float(snr_db),), 120, SEED, varied))
    for attack in (BPNTJSMA(), FGSM(), L2PGD(margin=30)):
        windows_row(f"digital {type(attack).__name__}", model, WindowSet(model.plan, (10.0,), 24, SEED), attack)
    clean = sent(model, 32)
    for name in BUILT_IN:
        listener, some = gr_fhadv.load_model(name), clean[: 32 if name == model.name else 12]
        own_row(f"{name}, DC spike of +30 dB", listener, some, lambda x: with_tone(x, 1.6e6, 30))
        own_row(f"{name}, tone of +10 dB", listener, some, lambda x: with_tone(x, _RNG.uniform(0, 3.2e6), 10))
        own_row(f"{name}, noise bursts of +20 dB", listener, some, with_noise_bursts)
        own_row(f"{name}, rooms", listener, some, room)
    for method in ("generator", "prepared"):
        attacked = sent(model, 16, method)
        own_row(f"{method}, cable", model, 2 * attacked, cable)
        own_row(f"{method}, rooms", model, 4 * attacked, room)

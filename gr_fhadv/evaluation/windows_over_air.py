"""Evasion after a channel, for windows of signals that do not hop."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from gr_fhadv.attacks.air.window_channel import WindowChannel, out_of_band_share
from gr_fhadv.attacks.base import Attack
from gr_fhadv.datasets.generated import take
from gr_fhadv.evaluation.digital import DigitalSweep, Measured
from gr_fhadv.evaluation.rows import ALL, Row
from gr_fhadv.evaluation.runner import Runner
from gr_fhadv.evaluation.samples import Sample
from gr_fhadv.evaluation.tally import Tally, listen, tally_verdicts
from gr_fhadv.models.base import Model
from gr_fhadv.resume import digest

_DIGITAL_ONLY = ("atc_seconds", "timeouts", "changed", "ssim")


@dataclass
class WindowAirSweep(DigitalSweep):
    """Each window is attacked once, and heard `trials` times through `channel` at each of the listener's `snrs`.

    Every attack, and the clean window, meets the same draws of the channel.
    """

    channel: WindowChannel = field(default_factory=WindowChannel)
    snrs: Sequence[float] = (10.0,)
    trials: int = 3
    seed: int = 1000

    @property
    def kind(self) -> str:
        return f"over the air (simulated {'room' if self.channel.room else 'channel'})"

    @cached_property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"channel": self.channel, "snr": self.snrs, "trials": self.trials, "seed": self.seed}

    def _measure(self, model: Model, listeners: Sequence[Model], attack: Attack | None, part: Sample) -> Measured:
        batch = take(part.windows, part.indices, model.device)
        result, cost = self._attack(model, attack, batch)
        # Trials of one window are alike, so intervals count each window once.
        cost["independent"] = len(batch.iq) / self.trials
        if result:
            cost["out_of_band"] = float(out_of_band_share(batch.iq, result.iq).sum())
        power = batch.power.fmin(batch.iq.abs().square().mean(1))  # an attack must not raise the noise
        measured: Measured = []
        for snr_db, trial in product(self.snrs, range(self.trials)):
            channel, seed = replace(self.channel, snr_db=snr_db), int(digest(self.seed, part.indices[0], trial), 16)
            clean = channel.hear(batch.iq, seed, power, model.sample_rate)
            attacked = channel.hear(result.iq, seed, power, model.sample_rate) if result else None
            for listener in listeners:
                before = listen(listener, clean)
                after = before if attacked is None else listen(listener, attacked)
                measured.append(
                    (listener.name, snr_db, cost | tally_verdicts(batch.labels, before, after, self.target))
                )
        return measured

    def _summarise(self, tally: Tally) -> Row:
        row = {key: value for key, value in super()._summarise(tally).items() if not key.startswith(_DIGITAL_ONLY)}
        return row | {"out_of_band": tally["out_of_band"] / tally["windows"] if "out_of_band" in tally else None}

    def run(self, runner: Runner) -> list[Row]:
        """A row for each model, attack, listener and SNR. `windows` counts every trial."""
        return [row for row in super().run(runner) if row["snr_db"] != ALL]

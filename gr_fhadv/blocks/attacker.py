"""Adds a perturbation to the user's own outgoing samples: the same length and tags out as in."""

from dataclasses import replace
from typing import Any

import numpy as np

from gr_fhadv.attacks.air.interleave import condition_of
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB, MethodName
from gr_fhadv.attacks.retuned import RetunedAttack
from gr_fhadv.attacks.settings import StreamSettings
from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.failure import tell
from gr_fhadv.blocks.support.stretches import StretchWorker
from gr_fhadv.blocks.support.tags import CONDITION, METHOD, SKIPPED, Tag, bursts_in, tag
from gr_fhadv.compute import use_threads
from gr_fhadv.files import Claim, reference_files
from gr_fhadv.models.base import Model
from gr_fhadv.models.plans import plan_for
from gr_fhadv.models.store import load_model
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan


class _Attacking(StretchWorker):
    skipping_means = "went out unperturbed"

    def __init__(
        self,
        model: Model,
        plan: HopPlan,
        settings: StreamSettings,
        rate: float | None,
        origin: float | None,
        live: bool,
        threads: int,
    ) -> None:
        own_rate = model.sample_rate or plan.sample_rate
        StretchWorker.__init__(self, "attacker", rate, origin, live, np.complex64, own_rate)
        self._model, self._plan, self._threads = model, plan, threads
        self.settings, self.enabled = settings.preloaded(model, plan), True
        self._publish = self.offer("attack")
        self._attack = RetunedAttack(self.settings, model, plan, own_rate, 0, "the stream")
        self._attack.stream.warm_up()
        self.latency = self._attack.latency
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._announced: StreamSettings | None = None
        self._told_of_fallback = self._had_bursts = False
        self._first = self._lead_in = 0
        self._released_at: int | None = None

    def starting(self) -> None:
        use_threads(self._threads)

    def begin(self) -> None:
        self._attack = RetunedAttack(self.settings, self._model, self._plan, self.rate, self.origin, "the stream")
        self._attack.stream.had_bursts, start = self._had_bursts, self.stretch_start or 0
        # A classifier's windows run on after a packet, so a digital attack is led in with silence to stay on them.
        in_step = start == self._released_at and self._attack.direct and not self.settings.over_air
        self._lead_in = (start - self._first) % self._model.window if in_step else 0
        self._first = start - self._lead_in
        self._send(self._attack.process(np.zeros(self._lead_in, np.complex64)))

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        self._attack.stream.enabled, self._attack.stream.psr_db = self.enabled, self.settings.psr_db
        if self.enabled and self._announced != self.settings:
            self._announced = self.settings
            self._publish({"fhadv:attack": self.settings.describe(self._model)})
        self.emit_tags(tags)
        if self.settings.interleave:
            self.emit_tags([tag(b.start, CONDITION, condition_of(b, self._plan)) for b in bursts_in(tags)])
        self._send(self._attack.process(samples, bursts_in(tags, self._first)))

    def _send(self, samples: Samples) -> None:
        self.emit_tags([tag(self._first + start, METHOD, method) for start, method in self._attack.take_methods()])
        if (reason := self._attack.stream.tally.uncovered) and not self._told_of_fallback:
            self._told_of_fallback = True
            tell(f"attacker: a burst went to `generator`, not `prepared`, because {reason}; see the {METHOD} tags")
        self.emit(samples[self._lead_in :])
        self._lead_in = max(self._lead_in - len(samples), 0)

    def end(self) -> None:
        self._send(self._attack.flush())
        self._had_bursts = self._attack.stream.had_bursts

    def release(self) -> None:
        self.finish()
        self._released_at = self._position

    def skip(self, samples: Samples, start: int, tags: list[Tag]) -> None:
        self.emit_tags([*tags, tag(start, SKIPPED, len(samples))])
        self.emit(samples)


class attacker(Block):
    """Complex samples in, the same with a perturbation out. Further `settings` are those of `StreamSettings`.

    model: as for `load_model`. method: a name, "file.py:name" or a function. psr_db: caps each window's perturbation.
    over_air: survive a channel; `prepared`, `generator` and the controls always do. Else the attack is digital.
    sample_rate, origin (Hz from the centre to the plan's 0 Hz): overrule the stream's tags; None follows those.
    live: pass on, tag and count what there is no time for, rather than wait.
    plan: must agree with the model's, if it has one. threads: 0 leaves torch's choice.

    The "attack" port says what the attack is, for sigmf_sink's "metadata" port. With `prepared`, an fhadv_method tag
    says which method served each burst. `latency` is the signal that the block holds back, in seconds.
    """

    def __init__(
        self,
        model: Any = "compact",
        method: MethodName = "bpnt-jsma",
        psr_db: float = DEFAULT_PSR_DB,
        over_air: bool = False,
        enabled: bool = True,
        sample_rate: float | None = None,
        origin: float | None = None,
        live: bool = False,
        plan: HopPlan | str | None = None,
        device: str = "cpu",
        threads: int = 0,
        **settings: Any,
    ) -> None:
        self.model = load_model(model, device)
        chosen, hop_plan = StreamSettings(method, psr_db, over_air, **settings), plan_for(self.model, plan)
        self._attacking = _Attacking(self.model, hop_plan, chosen, sample_rate or None, origin, live, threads)
        self._attacking.claim = Claim(reads=[plan, *reference_files(model), *chosen.files])
        self.latency = self._attacking.latency
        self.set_enabled(enabled)
        Block.__init__(self, "attacker", np.complex64, np.complex64)
        self.install(self._attacking, outputs=("attack",))

    @property
    def skipped(self) -> int:
        return self._attacking.skipped

    def set_enabled(self, enabled: bool) -> None:
        self._attacking.enabled = bool(enabled)

    def set_psr_db(self, psr_db: float) -> None:
        self._attacking.settings = replace(self._attacking.settings, psr_db=psr_db)

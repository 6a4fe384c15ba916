"""Adds a perturbation to the user's own outgoing samples: the same length and tags out as in."""

from dataclasses import replace
from typing import Any

import numpy as np

from gr_fhadv.attacks.air.interleave import condition_of
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB, MethodName
from gr_fhadv.attacks.retuned import RetunedAttack
from gr_fhadv.attacks.settings import StreamSettings
from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.stretches import StretchWorker
from gr_fhadv.blocks.support.tags import CONDITION, SKIPPED, Tag, bursts_in, tag
from gr_fhadv.compute import use_threads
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
        rate: float,
        origin: float,
        live: bool,
        threads: int,
    ) -> None:
        StretchWorker.__init__(self, "attacker", rate, origin, live, np.complex64)
        self._model, self._plan, self._threads = model, plan, threads
        self.settings, self.enabled = settings, True
        self._publish = self.offer("attack")
        self._announced: StreamSettings | None = None

    def starting(self) -> None:
        use_threads(self._threads)

    def begin(self) -> None:
        self._attack = RetunedAttack(self.settings, self._model, self._plan, self.rate, self.origin, "the stream")

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        self._attack.stream.enabled, self._attack.stream.psr_db = self.enabled, self.settings.psr_db
        if self.enabled and self._announced != self.settings:
            self._announced = self.settings
            self._publish({"fhadv:attack": self.settings.describe(self._model)})
        self.emit_tags(tags)
        if self.settings.interleave:
            self.emit_tags([tag(b.start, CONDITION, condition_of(b, self._plan)) for b in bursts_in(tags)])
        self.emit(self._attack.process(samples, bursts_in(tags, self.stretch_start or 0)))

    def end(self) -> None:
        self.emit(self._attack.flush())

    def skip(self, samples: Samples, start: int, tags: list[Tag]) -> None:
        self.emit_tags([*tags, tag(start, SKIPPED, len(samples))])
        self.emit(samples)


class attacker(Block):
    """psr_db caps each window's perturbation; further `settings` are those of `StreamSettings`.

    over_air: survive a listener's noise and timing; without it the attack is the paper's digital one.
    live: pass on, tag and count what there is no time for, rather than wait.
    The "attack" port says what the attack is, for sigmf_sink's "metadata" port.
    """

    def __init__(
        self,
        model: Any = "compact",
        method: MethodName = "bpnt-jsma",
        psr_db: float = DEFAULT_PSR_DB,
        over_air: bool = False,
        enabled: bool = True,
        sample_rate: float | None = None,
        origin: float = 0.0,
        live: bool = False,
        plan: HopPlan | str | None = None,
        device: str = "cpu",
        threads: int = 0,
        **settings: Any,
    ) -> None:
        self.model = load_model(model, device)
        hop_plan = plan_for(self.model, plan)
        chosen = StreamSettings(method, psr_db, over_air, **settings)
        own_rate = self.model.sample_rate or hop_plan.sample_rate
        self.latency = RetunedAttack(chosen, self.model, hop_plan, own_rate, 0, "the stream").latency
        self._attacking = _Attacking(self.model, hop_plan, chosen, sample_rate or own_rate, origin, live, threads)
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

"""`gr_fhadv.evaluate`."""

import math
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from gr_fhadv.attacks import registry
from gr_fhadv.attacks.air.window_channel import WindowChannel
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB, MethodName
from gr_fhadv.datasets.arrays import ArrayWindows
from gr_fhadv.datasets.sources import open_source, refuse_unused
from gr_fhadv.distributed import Team
from gr_fhadv.errors import FhadvError, require
from gr_fhadv.evaluation.digital import named_apart
from gr_fhadv.evaluation.over_air import Air
from gr_fhadv.evaluation.runner import Runner
from gr_fhadv.files import reference_files
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.reports.layouts import FILES
from gr_fhadv.reports.report import Report
from gr_fhadv.studies import experiments
from gr_fhadv.studies.folder import runner_in
from gr_fhadv.studies.inputs import ModelSource, PlanSource, agreed_plan, open_models
from gr_fhadv.studies.settings import Settings


def _listed(given: Any) -> list[Any]:
    return list(dict.fromkeys(given)) if isinstance(given, list | tuple) else [] if given is None else [given]


def _decibels(given: Any, name: str) -> list[float]:
    values = [] if given is None else np.ravel(given).tolist()
    require(all(isinstance(each, int | float) and math.isfinite(each) for each in values), f"{name} must be in dB")
    return list(dict.fromkeys(map(float, values)))


def evaluate(
    model: ModelSource | Sequence[ModelSource] = "compact",
    iq: Any = None,
    labels: Any = None,
    *,
    snr_db: Any = None,
    classes: Sequence[str] | None = None,
    methods: MethodName | Sequence[MethodName] | None = None,
    psr_db: float | Sequence[float] | None = None,
    snrs: float | Sequence[float] | None = None,
    listeners: ModelSource | Sequence[ModelSource] | None = None,
    windows: int | None = None,
    varied: bool = False,
    target: int | None = None,
    over_air: bool = False,
    room: bool = False,
    bursts: int | None = None,
    trials: int | None = None,
    patterns: int | None = None,
    key: str | None = None,
    radio_rate: float | None = None,
    air: Air | WindowChannel | None = None,
    seed: int | None = None,
    plan: PlanSource = None,
    origin: float | None = None,
    reading: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    force: bool = False,
    device: str | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Report:
    """Measure how much accuracy attacks take from a model, as `fhadv evaluate` does.

    model: a torch module, a shipped model's name, a model file or "file.py:function"; or a list of these.
    iq: windows, complex [count, n] or real [count, 2, n], [count, n, 2] or [count, 1, 2, n]. Or the path of an `.npz`
        or HDF5 file, or labelled captures as paths or recordings. Without it, signals of the hop plan are generated.
    labels: with windows, their classes: [count] numbers or names, or one-hot [count, classes].
    snr_db: with windows, their SNRs, a number or [count]. The PSR then refers to the signal without its noise.
    classes: the names of the data's classes, in the order of their numbers.
    methods: names, "file.py:name", or functions `(model, iq, labels, psr_db)`. By default fgsm, pgd, bpnt-jsma and
        strongest; over the air, bpnt-jsma. Further keywords, such as `steps`, go to the methods that take them.
    psr_db: one or more caps on the power added to each window; -10 dB by default.
    snrs: in dB, those to generate or to pick from the data; over the air, the listener's.
    listeners: other models to try each attack on; by default, all of `model`.
    windows: the most for each class at each SNR. By default all of an array, about 10,000 in all of a file of
        arrays (1,000 over the air), and otherwise 10.
    varied: generate other transmitters' pulses and rates, through a rough channel. target: a class to aim at.
    over_air: put a channel between attacker and listener. room: the same, and the channel is a room.
    bursts: generated for each class (2). trials: channels for each burst or window at each SNR (3).
    patterns, key: the number of recurring hop patterns for each class, and their key.
    radio_rate: also pass bursts through ci16 at so many samples a second.
    air: another channel. For bursts, `runtime.stock_channel.gnuradio_channel`; for windows, a `WindowChannel`, whose
        SNRs come from `snrs`.
    seed: of the signals or of the choice of windows. plan: a `HopPlan` or its TOML file.
    origin: Hz from the captures' centre to the plan's 0 Hz. reading: keywords for `open_recordings`.
    out: a folder to write the report to; the same call then resumes. force: start afresh there.
    device: "cpu", "cuda" or "cuda:N"; by default where the first model is.

    Returns a `Report`: print it, read its `rows`, or `save` it.
    """
    for name in options.keys() - registry.OPTIONS.keys():
        similar = get_close_matches(name, [*signature(evaluate).parameters, *registry.OPTIONS], 1)
        raise FhadvError(f"`evaluate` has no option '{name}'" + "".join(f"; did you mean {each}?" for each in similar))
    options, references = registry.given_options(options), [_listed(model), _listed(listeners)]
    require(references[0], "give a model to evaluate")
    if _listed(methods) == ["none"] and not (over_air or room):
        refuse_unused("needs a method other than none", {"psr": psr_db, "target": target})
    psrs, over_air = _decibels(psr_db, "psr_db") or [DEFAULT_PSR_DB], over_air or room
    given = Settings(
        _listed(methods), psrs, _decibels(snrs, "snrs"), windows, varied, target,
        over_air, room, bursts, trials, patterns, key, radio_rate, air, seed, origin, options,
    )  # fmt: skip
    source = open_source(iq, labels, snr_db, classes, origin, reading or {})
    everyone = open_models([*references[0], *references[1]], source)
    hop_plan, device = agreed_plan(everyone, source, plan), device or str(everyone[0].device)
    nn.ModuleList(everyone).to(Team(device).device)
    attacked = everyone[: len(references[0])]
    models, hearers = named_apart(attacked, everyone[len(attacked) :] or attacked)
    if isinstance(source, ArrayWindows):
        namer = next((each for each in everyone if each.labels[0] != "0"), everyone[0])
        source = source.numbered_as(namer.labels, f"model {namer.name}")
    if over_air and source:
        experiment = experiments.windows_over_air(models, hearers, source, given)
    elif over_air:
        experiment = experiments.bursts_over_air(models, hearers, hop_plan, given)
    else:
        experiment = experiments.digital(models, hearers, source, hop_plan, given)
    data = [source] if isinstance(source, ArrayWindows) else source
    if out is None:
        runner = Runner(None, device, progress)
    else:
        named = [*references[0], *references[1], *given.methods, *options.values()]
        inputs = [plan, *data, *(file for each in named for file in reference_files(each))]
        runner = runner_in(out, FILES, inputs, experiment.identity(), force, device, progress)
    report = experiment.run(runner)
    report.settings = {
        "captures": [str(each.files[0]) for each in data if each.files],
        "models": [each.name for each in models],
        "listeners": [each.name for each in hearers],
        **{name: value for name, value in vars(given).items() if name not in ("air", "options")},
        **experiment.settings,
        "stock_channel": callable(air),
        "plan": plan,
        **(reading or {}),
        **options,
    }
    if out is not None and runner.team.leads:
        report.save(out, force=True)
    return report

"""`gr_fhadv.prepare`."""

from pathlib import Path

from gr_fhadv.attacks.air.pattern_set import PreparedSet
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB
from gr_fhadv.distributed import Team
from gr_fhadv.evaluation.preparing import PATTERNS, STEPS, prepare_set
from gr_fhadv.evaluation.runner import Runner, run_in
from gr_fhadv.files import reference_files
from gr_fhadv.models.behaviour import behaviour
from gr_fhadv.models.plans import plan_for
from gr_fhadv.models.store import load_model
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.resume import identify, require_same
from gr_fhadv.studies.folder import checkpoint_for
from gr_fhadv.studies.inputs import ModelSource, PlanSource
from gr_fhadv.waveform.burst import DEFAULT_KEY


def prepare(
    model: ModelSource = "compact",
    out: str | Path | None = None,
    *,
    patterns: int = PATTERNS,
    psr_db: float = DEFAULT_PSR_DB,
    key: str = DEFAULT_KEY,
    plan: PlanSource = None,
    steps: int = STEPS,
    seed: int = 0,
    force: bool = False,
    device: str = "cpu",
    progress: Progress = no_progress,
) -> PreparedSet:
    """Optimise BPNT-JSMA once for each recurring hop pattern, as `fhadv prepare` does, for the method `prepared`.

    model: a shipped model's name, a file from `train`, "file.py:function", names joined by "+", or a torch module.
    out: a safetensors file to write. Until then OUT.checkpoint lets the same call resume; `force` starts afresh.
    patterns: for each class. The set serves a transmitter with this many or fewer, and with the same `key` and `plan`.
    psr_db: the power to optimise for, in dB over the signal's. steps: the most for each pattern.

    Returns the set, which `stream_attack(model, "prepared", prepared=...)` takes as it does the file.
    """
    team = Team(device)
    network = load_model(model, team.device)
    hop_plan = plan_for(network, plan)
    settings = {"patterns": patterns, "psr": psr_db, "key": key, "steps": steps, "seed": seed}
    checkpoint = run = None
    if out and team.leads:
        checkpoint, replaced = checkpoint_for(out, [plan, *reference_files(model)], force)
        run = identify({"model": behaviour(network), "plan": hop_plan, **settings, **replaced})
        if checkpoint.exists():
            require_same(run_in(checkpoint), run, checkpoint)
    runner = Runner(checkpoint, device, progress, run)
    prepared = prepare_set(network, hop_plan, runner, patterns, psr_db, key, steps, seed)
    if out and checkpoint:
        prepared.save(out)
        checkpoint.unlink()
    return prepared

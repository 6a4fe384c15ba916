"""Where a study keeps its unfinished work: a journal in its folder, or a checkpoint beside its one file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gr_fhadv.distributed import Team
from gr_fhadv.evaluation.runner import Runner, run_in
from gr_fhadv.files import guard, real_path
from gr_fhadv.progress import Progress
from gr_fhadv.reports.report import listed_files
from gr_fhadv.resume import identify, require_same

JOURNAL = "journal.jsonl"


def runner_in(
    folder: str | Path,
    outputs: Sequence[str],
    inputs: Iterable[object],
    identity: Mapping[str, Any],
    force: bool,
    device: str,
    progress: Progress,
) -> Runner:
    """A runner that resumes the same study, and refuses the folder of any other; `force` starts afresh.

    outputs: the names of all files that the study may write. inputs: as `files.guard` takes them.
    identity: all that decides its results, as `resume.identify` takes it.
    """
    folder, run = Path(folder), identify(identity)
    journal = real_path(folder / JOURNAL)
    if Team(device).leads:
        resuming = not force and journal.is_file() and journal.stat().st_size > 0
        if resuming:
            require_same(run_in(journal), run, folder)
        guard(dict.fromkeys([*(folder / name for name in outputs), *listed_files(folder)]), inputs, force or resuming)
        guard([journal], inputs, force=True)
        if force:
            journal.unlink(missing_ok=True)
    return Runner(journal, device, progress, run)


def checkpoint_for(out: str | Path, inputs: Iterable[object], force: bool) -> tuple[Path, dict[str, Any]]:
    """Guard `out` and OUT.checkpoint, which `force` removes. Returns that path, and a part for its identity.

    A forced run that was stopped resumes without `force`, so it must remember which file it may replace.
    """
    out, checkpoint = Path(out), real_path(f"{out}.checkpoint")
    guard([out, checkpoint], inputs, force or (checkpoint.is_file() and checkpoint.stat().st_size > 0))
    if force:
        checkpoint.unlink(missing_ok=True)
    return checkpoint, {f"the file {out.name}, which it would replace": real_path(out)} if real_path(
        out
    ).exists() else {}

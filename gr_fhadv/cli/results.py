"""The folder that `evaluate` and `reproduce` write to."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gr_fhadv.cli.output import progress_bar
from gr_fhadv.distributed import Team
from gr_fhadv.evaluation.runner import Runner
from gr_fhadv.files import check_writable, write_atomically


@contextmanager
def runner_in(folder: Path, settings: dict[str, Any], device: str, force: bool) -> Iterator[Runner]:
    """The same settings resume, and may rewrite their own results; other results need `force`."""
    leads, record, text = Team(device).leads, folder / "settings.json", json.dumps(settings, default=str)
    if leads and not (record.is_file() and record.read_text() == text):
        check_writable([folder / name for name in ("results.json", "results.csv", "report.html")], force)
        write_atomically(record, text)
    with progress_bar(leads) as progress:
        yield Runner(folder / "journal.jsonl", device, progress)

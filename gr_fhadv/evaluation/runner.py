"""Runs a sweep's cells on all cores and ranks, and keeps each result so that a broken run can resume."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gr_fhadv.compute import use_threads
from gr_fhadv.distributed import Team
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.resume import Identity, code_digest, digest

_CELLS_PER_ROUND = 4  # for each core, between the ranks' exchanges
_RUN = "run"


class Cell(NamedTuple):
    """One unit of a sweep.

    identity: everything that decides the result, in the forms that `resume.digest` takes.
    work: computes the result, as something that JSON can hold.
    """

    identity: Any
    work: Callable[[], Any]


def _work_on(cell: Cell) -> Any:
    return json.loads(json.dumps(cell.work()))


def _entries(journal: bytes) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for line in journal.splitlines():
        with suppress(ValueError, TypeError, RecursionError):  # damaged, or cut short by a crash
            entries |= {**json.loads(line)}
    return entries


def run_in(journal: Path) -> Any:
    """The identity of the run that wrote a journal, or None if it has none."""
    return _entries(journal.read_bytes()).get(_RUN)


class Runner:
    """journal: a file that keeps each finished cell, for a later run to reuse. run: an identity to head it with."""

    def __init__(
        self,
        journal: Path | None = None,
        device: str = "cpu",
        progress: Progress = no_progress,
        run: Identity | None = None,
    ) -> None:
        self.team, self.journal, self._progress, self._run = Team(device), journal, progress, run
        earlier = journal.read_bytes() if self.team.leads and journal and journal.exists() else b""
        self._done = _entries(self.team.share(earlier))

    def _keep(self, key: str, result: Any) -> None:
        self._done[key] = result
        if self.journal and self.team.leads:
            self.journal.parent.mkdir(parents=True, exist_ok=True)
            with self.journal.open("a") as file:
                file.write(("" if file.tell() else json.dumps({_RUN: self._run})) + "\n" + json.dumps({key: result}))

    def _results(self, pool: ThreadPoolExecutor, cells: dict[str, Cell], workers: int) -> Iterator[tuple[str, Any]]:
        team, keys = self.team, list(cells)
        if team.size == 1:
            yield from zip(keys, pool.map(_work_on, cells.values()), strict=True)
            return
        size = _CELLS_PER_ROUND * int(team.add_up(torch.tensor(workers)))
        for first in range(0, len(keys), size):
            own = keys[first + team.rank : first + size : team.size]
            results = json.dumps(dict(zip(own, pool.map(_work_on, map(cells.__getitem__, own)), strict=True)))
            for rank in range(team.size):
                yield from json.loads(team.share(results.encode(), rank)).items()

    def run(self, cells: Sequence[Cell], remark: str) -> list[Any]:
        """Each cell's result, in order. `remark` is shown with the progress."""
        # All ranks use the first one's keys: on another processor, a model's probe may differ in its last bits.
        own_keys = " ".join(digest(code_digest(), cell.identity) for cell in cells)
        keys = self.team.share(own_keys.encode()).decode().split()
        missing = {key: cell for key, cell in zip(keys, cells, strict=True) if key not in self._done}
        workers = torch.get_num_threads() if self.team.device.type == "cpu" else 1
        # Sums depend on the number of threads, and an attack magnifies their last bits: each cell gets one.
        pool = ThreadPoolExecutor(workers, initializer=use_threads, initargs=(1,))
        try:
            for done, (key, result) in enumerate(self._results(pool, missing, workers), len(cells) - len(missing) + 1):
                self._keep(key, result)
                self._progress(done, len(cells), remark)
        finally:
            pool.shutdown(cancel_futures=True)  # it waits, so that no cell still uses a model that its owner has back
        return [self._done[key] for key in keys]

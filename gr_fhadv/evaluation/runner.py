"""Runs a sweep's cells on all cores and ranks, and keeps each result so that a broken run can resume."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gr_fhadv import __version__
from gr_fhadv.compute import use_threads
from gr_fhadv.distributed import Team
from gr_fhadv.progress import Progress, no_progress

_CELLS_PER_ROUND = 4  # for each core, between exchanges


class Cell(NamedTuple):
    """`identity` holds everything that the result depends on; `work` returns something JSON can hold."""

    identity: Any
    work: Callable[[], Any]

    @property
    def key(self) -> str:
        return hashlib.sha256(repr((__version__, self.identity)).encode()).hexdigest()[:24]


def _work_on(cell: Cell) -> tuple[str, Any]:
    return cell.key, json.loads(json.dumps(cell.work()))


class Runner:
    def __init__(self, journal: Path | None = None, device: str = "cpu", progress: Progress = no_progress) -> None:
        self.team, self._journal, self._progress = Team(device), journal, progress
        self._done: dict[str, Any] = {}
        earlier = journal.read_bytes() if self.team.leads and journal and journal.exists() else b""
        for line in self.team.share(earlier).splitlines():
            with suppress(ValueError):  # a line that a crash cut short
                self._done.update(json.loads(line))

    def _keep(self, results: Iterable[tuple[str, Any]]) -> Iterator[None]:
        for key, result in results:
            self._done[key] = result
            if self._journal and self.team.leads:
                self._journal.parent.mkdir(parents=True, exist_ok=True)
                with self._journal.open("a") as file:
                    file.write("\n" + json.dumps({key: result}))
            yield

    def _results(self, pool: ThreadPoolExecutor, cells: list[Cell], workers: int) -> Iterator[tuple[str, Any]]:
        team = self.team
        if team.size == 1:
            yield from pool.map(_work_on, cells)
            return
        size = _CELLS_PER_ROUND * int(team.add_up(torch.tensor(workers)))
        for first in range(0, len(cells), size):
            own = json.dumps(list(pool.map(_work_on, cells[first + team.rank : first + size : team.size])))
            for rank in range(team.size):
                yield from json.loads(team.share(own.encode(), rank))

    def run(self, cells: Sequence[Cell], remark: str) -> list[Any]:
        missing = list({cell.key: cell for cell in cells if cell.key not in self._done}.values())
        workers = torch.get_num_threads() if self.team.device.type == "cpu" else 1
        # Sums depend on the number of threads, and an attack magnifies their last bits: each cell gets one.
        pool = ThreadPoolExecutor(workers, initializer=use_threads, initargs=(1,))
        try:
            for done, _ in enumerate(self._keep(self._results(pool, missing, workers)), len(cells) - len(missing) + 1):
                self._progress(done, len(cells), remark)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return [self._done[cell.key] for cell in cells]

"""Flowgraphs as linked processes that never outlive their parent."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from gr_fhadv.errors import FhadvError, require


@contextmanager
def reserved_ports(count: int) -> Iterator[list[str]]:
    """Free loopback ports. They stay bound but not listening, so on Linux ZMQ can take them and nobody else will."""
    require(sys.platform == "linux", "the demo runs only on Linux; elsewhere, start its flowgraphs with `fhadv run`")
    with ExitStack() as stack:
        holders = [stack.enter_context(socket.socket()) for _ in range(count)]
        for holder in holders:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        yield [str(holder.getsockname()[1]) for holder in holders]


def _written(file: IO[bytes]) -> str:
    """All that a child wrote so far, without moving the position that it shares with us."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


class FlowgraphProcess:
    """Runs a compiled flowgraph once for each set of parameters in `rounds`."""

    def __init__(self, script: Path, rounds: Sequence[Mapping[str, Any]]) -> None:
        self.name = script.stem
        # Files without a name leave nothing behind, even after kill -9.
        self._output, self._errors = (tempfile.TemporaryFile() for _ in range(2))  # noqa: SIM115
        # Idle BLAS and OpenMP threads spin, and would take the cores from the other flowgraphs.
        environment = {"OPENBLAS_NUM_THREADS": "1", "GOMP_SPINCOUNT": "2000", **os.environ}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "gr_fhadv.runtime.child", str(script)],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._errors,
            env=environment,
            start_new_session=True,
        )
        assert self.process.stdin
        self.process.stdin.write(json.dumps(rounds).encode() + b"\n")
        self.process.stdin.flush()

    @property
    def counters(self) -> list[dict[str, Any]]:
        """The links' counters, for each round finished so far."""
        return [json.loads(line) for line in _written(self._output).split("\n")[:-1] if line.startswith("{")]

    @property
    def messages(self) -> list[str]:
        return _written(self._errors).splitlines()

    def ended(self) -> bool:
        status = self.process.poll()
        if status:
            cause = (
                self.messages[-1].removeprefix("fhadv: error: ")
                if status == 1 and self.messages
                else f"status {status}"
            )
            raise FhadvError(f"the {self.name} flowgraph failed: {cause}")
        return status is not None

    def __enter__(self) -> "FlowgraphProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()
        self._output.close()
        self._errors.close()


def wait_for(processes: Sequence[FlowgraphProcess], meanwhile: Callable[[], None] = lambda: None) -> None:
    """Until all have ended; an error as soon as one fails."""
    while sum(process.ended() for process in processes) < len(processes):
        meanwhile()
        time.sleep(0.05)

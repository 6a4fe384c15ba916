"""Ends the run when a radio stops moving samples. GNU Radio's own radio blocks would try again for ever."""

import os
import re
import tempfile
import threading
import time
from collections.abc import Callable

from gr_fhadv.blocks.support.failure import abort, fail, supervisors
from gr_fhadv.blocks.support.radio.device import Radio
from gr_fhadv.blocks.support.worker import Worker
from gr_fhadv.errors import FhadvError, require

TIMEOUT = 3.0  # seconds; with the time to learn the cause and to stop, the run ends within five
_TICK = 0.25  # seconds
_STOP_SECONDS = 10  # more than any flowgraph needs to stop
_DRIVER_TIMEOUT = 0.6  # seconds; gr-soapy waits 0.5 for a driver


def _driver_error(radio: Radio) -> str:
    """The error code that the driver now gives, or "". gr-soapy passes it only to its log, so listen to that."""
    with tempfile.TemporaryFile() as log:
        saved = {stream: os.dup(stream) for stream in (1, 2)}  # GNU Radio's settings choose between the two
        for stream in saved:
            os.dup2(log.fileno(), stream)
        radio.block.set_log_level("warn")
        deadline = time.monotonic() + _DRIVER_TIMEOUT
        while not os.fstat(log.fileno()).st_size and time.monotonic() < deadline:
            time.sleep(0.005)
        radio.block.set_log_level("error")
        time.sleep(0.02)  # for a line that is being written
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)
        log.seek(0)
        found = re.search(rb"Soapy \w+ error: (\w+)", log.read(4096))
    return found[1].decode() if found else ""


class Watchdog:
    """Fails `worker` once `progress` has given one count for `timeout` seconds; 0 is never.

    progress: the samples that the radio has moved, or None while the flowgraph is not waiting for it.
    verb: what the radio does with samples. radio: None if it is a stock block.
    """

    def __init__(
        self, worker: Worker, verb: str, progress: Callable[[], int | None], timeout: float, radio: Radio | None
    ) -> None:
        require(timeout >= 0, "the timeout must not be negative")
        self._worker, self._verb, self._progress, self._timeout, self._radio = worker, verb, progress, timeout, radio
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._stopped.clear()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()
        if self._radio:
            self._radio.note_stream_closed()

    def _watch(self) -> None:
        running = idle = 0.0
        last, before = None, time.monotonic()
        while self._timeout and not self._stopped.wait(_TICK):
            count, now = self._progress(), time.monotonic()
            step = min(now - before, 2 * _TICK)  # a process that was suspended may go on
            running += step
            idle = idle + step if count is not None and count == last else 0.0
            last, before = count, now
            if self._radio and not self._radio.stream_is_open and running > TIMEOUT:
                # All blocks still wait for this one to start, so nothing can stop the flowgraph.
                abort(self._worker.title, FhadvError(f"{self._radio.name} cannot open its stream"))
            if idle >= self._timeout:
                self._give_up()
                return

    def _give_up(self) -> None:
        name, code = (self._radio.name, _driver_error(self._radio)) if self._radio else ("the radio", "")
        cause = f" (its driver says {code})" if code else ""
        error = FhadvError(
            f"{name} has {self._verb} no samples for {self._timeout:g} s{cause}; check its cable and power"
        )
        self._worker.failed, runs = True, list(supervisors)
        fail(self._worker.title, error)

        def end_a_stuck_run() -> None:
            time.sleep(_STOP_SECONDS)
            if runs and runs[-1] in supervisors:  # the driver never returns, so GNU Radio cannot stop its thread
                abort(self._worker.title, error)

        threading.Thread(target=end_a_stuck_run, daemon=True).start()

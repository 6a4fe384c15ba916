"""Running a flowgraph so that a block's error becomes an exception in the caller."""

import threading
from typing import Any

from gr_fhadv.blocks.support import failure


def run(flowgraph: Any) -> None:
    """Like `flowgraph.run()`, which on an error in one of our blocks would end the whole process."""
    errors: list[Exception] = []

    def stop(error: Exception) -> None:
        errors.append(error)
        # Not in the block's own thread: while blocks start, stop() waits for all of them.
        threading.Thread(target=flowgraph.stop, daemon=True).start()

    failure.supervisors.append(stop)
    try:
        flowgraph.start()
        flowgraph.wait()
    finally:
        failure.supervisors.remove(stop)
    if errors:
        raise errors[0]

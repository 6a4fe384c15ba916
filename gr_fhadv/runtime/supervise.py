"""Running a flowgraph so that a block's error becomes an exception in the caller."""

from typing import Any

from gr_fhadv.blocks.support import failure


def run(flowgraph: Any) -> None:
    """Like `flowgraph.run()`, which on an error in one of our blocks would end the whole process."""
    errors: list[Exception] = []

    def stop(error: Exception) -> None:
        errors.append(error)
        flowgraph.stop()

    failure.supervisors.append(stop)
    try:
        flowgraph.start()
        if errors:  # it came before the flowgraph counted as running
            flowgraph.stop()
        flowgraph.wait()
    finally:
        failure.supervisors.remove(stop)
    if errors:
        raise errors[0]

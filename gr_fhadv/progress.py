"""How long jobs say where they are."""

from collections.abc import Callable

Progress = Callable[[int, int, str], None]  # done, total, remark


def no_progress(done: int, total: int, remark: str) -> None:
    """The default `Progress`: say nothing."""

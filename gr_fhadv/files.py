"""Writing files so that neither a crash nor a slip destroys what was there."""

import os
from collections.abc import Iterable
from pathlib import Path

from gr_fhadv.errors import require


def write_atomically(path: Path, content: bytes | str) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(outputs: Iterable[Path], force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse to replace an input at all, and anything else without `force`."""
    existing = [path for path in outputs if path.exists()]
    for source in filter(Path.exists, inputs):
        for path in existing:
            require(not path.samefile(source), f"{path} is the input; choose another output name")
    for path in existing:
        require(force, f"{path} exists; choose another name or overwrite it with --force")

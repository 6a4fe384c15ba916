"""Loading "file.py:name", the one way in which a user's code enters: as a model or as an attack."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

from gr_fhadv.errors import FhadvError, describe


def source_file(reference: object) -> Path | None:
    """The file of a "file.py:name" reference; None for anything else."""
    file, found, _ = str(reference).rpartition(".py:")
    return Path(f"{file}.py") if found and isinstance(reference, str | Path) else None


def load_reference(reference: str, what: str) -> Any:
    """Run the file and return the named object. `what` ("model", "method") begins any error message."""
    file, _, name = reference.rpartition(":")
    path = Path(file).resolve()
    spec = importlib.util.spec_from_file_location(f"fhadv_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise FhadvError(f"{what} {reference}: there is no file {file}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import its neighbours
    try:
        # Not through the bytecode cache, which misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return getattr(module, name)
    except Exception as error:  # a user's code may fail in any way
        raise FhadvError(f"{what} {reference} failed to load: {describe(error)}") from error

"""The one rule for resuming: stored work is used again only if everything that decides its result is the same."""

import hashlib
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gr_fhadv.errors import require

Identity = dict[str, str]  # a digest of each thing that decides a result, under a name that users know

_PACKAGE = Path(__file__).parent
_DECIDING_PACKAGES = ("waveform", "recording", "datasets", "models", "attacks", "training", "evaluation")


def _users_file(module: Any) -> str:
    """A module's file, or "" if it has none, or is ours or an installed library's."""
    file = str(getattr(module, "__dict__", {}).get("__file__") or "")
    file = file and os.path.abspath(file)
    return "" if "-packages" in file or file.startswith(f"{_PACKAGE}{os.sep}") or not os.path.isfile(file) else file


def _users_files(thing: Any) -> list[Path]:
    """The file that defines a user's function or class, and every loaded module in or below its folder."""
    if not (source := _users_file(sys.modules.get(thing.__module__))):
        return []
    files = set(map(_users_file, list(sys.modules.values())))
    return [Path(file) for file in sorted(files) if file.startswith(os.path.dirname(source) + os.sep)]


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, Path):
        with value.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").digest()
    elif isinstance(value, torch.Tensor):
        yield from _pieces(value.numpy(force=True))
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value)
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _pieces((type(value), {field.name: getattr(value, field.name) for field in fields(value)}))
    elif isinstance(value, Mapping):
        yield from _pieces(sorted(value.items(), key=lambda item: str(item[0])))
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}]".encode()
        for item in value:
            yield from _pieces(item)
    elif inspect.isfunction(value) or inspect.isclass(value):
        yield from _pieces((value.__qualname__, _users_files(value)))
        if inspect.isfunction(value):
            captured = [item for item in inspect.getclosurevars(value).nonlocals.values() if item is not value]
            yield from _pieces((value.__code__, value.__defaults__, value.__kwdefaults__, captured))
    elif inspect.iscode(value):  # a function from a notebook has no file
        yield from _pieces((value.co_code, value.co_consts, value.co_names))
    elif isinstance(value, torch.nn.Module):
        yield from _pieces((type(value), value.state_dict()))
    else:
        yield f"{value!r};".encode()


def digest(*values: Any) -> str:
    """A hash of plain values, lists, mappings, dataclasses, arrays and tensors, nested in any way.

    A `Path` stands for its file's content, and a user's function or class for its code and its neighbouring modules.
    Of a model only the weights count; `models.behaviour.behaviour` covers what it does.
    """
    hashed = hashlib.sha256()
    for piece in _pieces(values):
        hashed.update(piece)
    return hashed.hexdigest()[:24]


@cache
def code_digest() -> str:
    """Of the code that computes results: ours, and the versions of NumPy and torch."""
    sources = [file for package in _DECIDING_PACKAGES for file in sorted((_PACKAGE / package).rglob("*.py"))]
    return digest(sources, np.__version__, torch.__version__)


def identify(parts: Mapping[str, Any]) -> Identity:
    """The identity of a piece of work, to be stored with it. The code is always among its parts."""
    return {name: digest(value) for name, value in parts.items()} | {"version of gr-fhadv": code_digest()}


def require_same(stored: Any, wanted: Identity, path: Path) -> None:
    """Refuse to resume `path`, and name what differs, unless the identity `stored` in it is the one `wanted`."""
    require(isinstance(stored, dict), f"{path} exists and cannot be resumed; choose another output name or use --force")
    different = [name for name in {**wanted, **stored} if stored.get(name) != wanted.get(name)]
    require(
        not different,
        f"{path} is from a run with other settings or input (changed: {', '.join(different)}); "
        "repeat that run, choose another output name, or start afresh with --force",
    )

"""A recording as it lies on disk, and the plain SigMF containers: pairs and collections."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from gr_fhadv.errors import FhadvError, require

META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
SIGMF, RAW = "SigMF", "raw IQ"
MAX_METADATA_BYTES = 256 << 20
MAX_MEMBERS = 10_000


@dataclass(frozen=True)
class Stored:
    """One recording as found, before its metadata is checked.

    metadata: SigMF's JSON; for another format, what its header or name says, in SigMF's terms.
    open_data: None if there are no samples. files: those that it is read from.
    meta_path: where annotations go, whether or not that file exists; None if it cannot take any.
    problem: why its metadata could not be parsed, if so.
    """

    name: str
    metadata: dict[str, Any]
    open_data: Callable[[], IO[bytes]] | None
    data_bytes: int
    files: tuple[Path, ...]
    meta_path: Path | None
    format: str = SIGMF
    problem: str = ""


def base_of(path: str | Path) -> Path:
    """A base, meta or data name as the base name; other dots in it are part of the name."""
    return Path(os.fspath(path).removesuffix(META).removesuffix(DATA))


def pair_of(path: str | Path) -> tuple[Path, Path]:
    """The metadata file and the data file of a base, meta or data name."""
    base = base_of(path)
    return Path(f"{base}{META}"), Path(f"{base}{DATA}")


def opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def parse_metadata(content: bytes) -> tuple[dict[str, Any], str]:
    """The JSON object, or an empty one and what is wrong."""
    try:
        metadata = json.loads(content)
    except (ValueError, RecursionError) as error:
        return {}, f"its metadata is not valid JSON ({error})"
    return (metadata, "") if isinstance(metadata, dict) else ({}, "its metadata is not a JSON object")


def read_metadata(meta: Path) -> tuple[dict[str, Any], str]:
    size = meta.stat().st_size
    require(size <= MAX_METADATA_BYTES, f"{meta} is larger than the {MAX_METADATA_BYTES >> 20} MB limit for metadata")
    return parse_metadata(meta.read_bytes())


def dataset_name(owner: object, metadata: dict[str, Any]) -> str | None:
    """The data file that core:dataset names, relative to the metadata."""
    fields = metadata.get("global")
    dataset = fields.get("core:dataset") if isinstance(fields, dict) else None
    return _inside(owner, "core:dataset", dataset) if dataset else None


def _inside(owner: object, key: str, reference: object) -> str:
    path = PurePosixPath(str(reference).replace("\\", "/"))
    require(
        not path.is_absolute() and ".." not in path.parts and "\0" not in str(path),
        f"{owner}: {key} '{reference}' leaves the recording's folder; move that file beside it",
    )
    return str(path)


def _beside(meta: Path, reference: str) -> Path:
    """Metadata from a stranger must not lead us to files elsewhere. A link under its own name is the user's."""
    path = meta.parent / reference
    require(
        path == base_of(meta) or path.resolve().is_relative_to(meta.parent.resolve()),
        f"{meta}: '{reference}' links to outside the recording's folder; move that file beside it",
    )
    return path


def from_metadata_file(meta: Path, in_collection: bool = False) -> list[Stored]:
    metadata, problem = read_metadata(meta)
    require(not (problem and meta.name.endswith(COLLECTION)), f"{meta}: {problem}")
    if "collection" in metadata and "global" not in metadata and not in_collection:
        return _from_collection(meta, metadata["collection"])
    dataset, name = dataset_name(meta, metadata), base_of(meta).name
    for data in [_beside(meta, dataset)] if dataset else [pair_of(meta)[1], base_of(meta)]:
        if data.is_file() and data != meta:
            return [Stored(name, metadata, opener(data), data.stat().st_size, (meta, data), meta, problem=problem)]
    return [Stored(name, metadata, None, 0, (meta,), meta, problem=problem)]


def _from_collection(path: Path, collection: Any) -> list[Stored]:
    try:
        names = [entry["name"] if isinstance(entry, dict) else entry[0] for entry in collection["core:streams"]]
    except (KeyError, TypeError, IndexError) as error:
        raise FhadvError(f"{path} is a collection without a list of named core:streams") from error
    require(len(names) <= MAX_MEMBERS, f"{path} lists more than {MAX_MEMBERS} recordings")
    metas = [_beside(path, str(pair_of(_inside(path, "stream", name))[0])) for name in names]
    for meta in metas:
        require(meta.is_file(), f"{path} lists {meta.name}, which is not beside it")
    return [stored for meta in metas for stored in from_metadata_file(meta, in_collection=True)]

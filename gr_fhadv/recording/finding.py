"""Finding the recordings behind a path, whatever their format."""

from pathlib import Path

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.archives import ARCHIVES, SIGMF_ARCHIVES, from_archive
from gr_fhadv.recording.containers import COLLECTION, DATA, META, Stored, base_of, from_metadata_file, pair_of
from gr_fhadv.recording.formats import file_meta, names, npy, raw, wav
from gr_fhadv.recording.formats.signatures import HEAD_BYTES, NPY, WAV, recognise, unreadable


def _from_other_format(path: Path) -> Stored:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    try:
        if file_meta.is_header(head) or file_meta.has_detached_header(path):
            return file_meta.describe(path)
        format = recognise(head, path.name)
        if format is None:
            return raw.describe(path)
        require(format in (WAV, NPY), unreadable(format))
        return wav.describe(path) if format == WAV else npy.describe(path)
    except FhadvError as error:
        raise FhadvError(f"{path}: {error}") from error


def _found(path: Path) -> list[Stored]:
    if path.is_file() and path.name.lower().endswith(ARCHIVES):
        return from_archive(path)
    if path.is_file() and path.name.endswith((META, COLLECTION)):
        return from_metadata_file(path)
    for meta in (pair_of(path)[0], Path(f"{base_of(path)}{DATA}{META}")):
        if meta.is_file():
            found = from_metadata_file(meta)
            hidden = path.is_file() and names.is_capture(path.name) and all(path not in each.files for each in found)
            require(not hidden, f"{path} is a capture, but {meta.name} describes another file; rename one of them")
            return found
    if path.is_file():
        sibling = path.with_suffix(META)  # "capture.cf32" may be the core:dataset of "capture.sigmf-meta"
        described = [each for each in from_metadata_file(sibling) if path in each.files] if sibling.is_file() else []
        return described or [_from_other_format(path)]
    for named in (*(Path(f"{path}{end}") for end in (COLLECTION, *ARCHIVES)), pair_of(path)[1]):
        if named.is_file():
            return _found(named)
    require(not path.is_dir(), f"{path} is a folder; name one recording in it (`fhadv info` lists them)")
    require(not path.exists(), f"{path} is not an ordinary file; save the samples to one first")
    raise FhadvError(f"no recording at {path}: neither it nor {pair_of(path)[0].name} exists")


def find_recordings(path: str | Path) -> list[Stored]:
    """Those in a pair, archive, collection or file of another format; at least one."""
    found = _found(Path(path))
    require(found, f"{path} holds no SigMF recording")
    return found


def paths_in(folder: Path, all_formats: bool = False) -> list[Path]:
    """The SigMF metadata files and archives under a folder, and with `all_formats` other files named like captures.

    Hidden files are left out, such as the "._" twins that macOS makes.
    """
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith(".") and path.is_file())
    metas = [path for path in files if path.name.endswith(META)]
    archives = [path for path in files if path.name.endswith(SIGMF_ARCHIVES)]
    others = [
        path for path in files if all_formats and (names.is_capture(path.name) or file_meta.has_detached_header(path))
    ]
    paths = [*metas, *archives, *others] or [meta for meta in pair_of(folder)[:1] if meta.is_file()]
    require(paths, f"{folder} holds no {'' if all_formats else 'SigMF '}recording")
    return paths


def without_repeats(found: list[Stored], seen: set[object]) -> list[Stored]:
    """Leaves out what `seen` already has: one file by two names, or the packed copy of an unpacked recording."""
    fresh = []
    for stored in found:
        copy, place = (
            (stored.name, stored.data_bytes, hash(repr(stored.metadata))),
            (stored.name, stored.files[0].resolve()),
        )
        if place not in seen and (stored.meta_path or copy not in seen):
            fresh.append(stored)
        seen |= {place, copy} if stored.meta_path else {place}
    return fresh

"""Labels for many captures, from a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.labels import Label
from gr_fhadv.recording.metadata import Fields

MAX_CSV_BYTES = 64 << 20
_HEADER_WITHIN = 100  # lines, for titles and notes above it
# Each column's titles, without case, spaces or punctuation.
_TITLES = {
    "file": "file filename path recording",
    "class": "class label",
    "start": "start samplestart startsample",
    "count": "count samplecount length samples",
    "end": "end stop sampleend endsample",
    "snr": "snr snrdb",
    "comment": "comment comments note notes remarks",
}
_COLUMNS = {title: column for column, titles in _TITLES.items() for title in titles.split()}


def _column(title: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\W_]", "", title.lower()))


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The header and each row under it, with the line on which it begins."""
    require(path.stat().st_size <= MAX_CSV_BYTES, f"{path} is larger than the {MAX_CSV_BYTES >> 20} MB limit")
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeError as error:
        raise FhadvError(f"{path} cannot be read as CSV; save it as UTF-8 ({error})") from error
    headers = [
        (number, delimiter)
        for number, line in enumerate(lines[:_HEADER_WITHIN])
        for delimiter in ",;\t|"
        if {"file", "class"} <= set(map(_column, line.split(delimiter)))
    ]
    require(headers, f"{path} needs a header row with the columns file and class (and optionally start and count)")
    above, delimiter = headers[0]
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)
    line = above + 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise FhadvError(f"{path}, row {line}: a quote is not closed, or text follows it ({error})") from error


def _whole(cells: dict[str, str], column: str) -> int | None:
    if column not in cells:
        return None
    # "5.000" may mean five thousand, and a spreadsheet's "1.23E+07" has lost digits, so neither is taken.
    if match := re.fullmatch(r"([0-9]{1,19})(?:[.,]0{1,2})?", cells[column]):
        return int(match[1])
    raise FhadvError(f"{column} '{cells[column]}' is not a plain whole number of samples; write only its digits")


def _decibels(cell: str) -> float:
    text = cell.lower().removesuffix("db").strip().replace("\N{MINUS SIGN}", "-").replace(",", ".")
    is_number = re.fullmatch(r"[-+]?([0-9]{1,3}(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]{1,2})?", text)
    require(is_number, f"snr '{cell}' is not a number of dB, such as -3.5")
    return float(text)


def _label(cells: dict[str, str], source: str) -> Label:
    require("file" in cells and "class" in cells, "file or class is missing")
    require(not any("\n" in cells[name] for name in cells if name != "comment"), "a quote is not closed on its line")
    start, count, end = _whole(cells, "start") or 0, _whole(cells, "count"), _whole(cells, "end")
    if end is not None:
        require(count in (None, end - start), f"end {end} is not start {start} plus count {count}")
        require(end > start, f"end {end} is not after start {start}")
        count = end - start
    fields: Fields = {"core:comment": cells["comment"]} if "comment" in cells else {}
    if "snr" in cells:
        fields["fhadv:snr_db"] = _decibels(cells["snr"])
    return Label(cells["class"], start, count, fields, source)


def read_label_table(path: Path) -> dict[Path, list[Label]]:
    """Each file's labels, from the columns file (relative to the table), class, start, count, end, snr and comment."""
    rows = _rows(path)
    titles = next(rows)[1]
    columns = [_column(title) for title in titles]
    for title, column in zip(titles, columns, strict=True):
        require(
            column or not title, f"{path}: column '{title}' is not one of {', '.join(_TITLES)}; rename or remove it"
        )
        require(not column or columns.count(column) == 1, f"{path}: '{title}' and another column both give {column}")
    labels: dict[Path, list[Label]] = {}
    for line, row in rows:
        if not any(row) or row == titles:
            continue
        source = f"{path}, row {line}"
        try:
            cells = {column: cell for column, cell in zip(columns, row, strict=False) if column and cell}
            require(len(cells) == sum(map(bool, row)), "it has a cell in a column without a title")
            label = _label(cells, source)
        except FhadvError as error:
            raise FhadvError(f"{source}: {error}") from error
        labels.setdefault(path.parent / cells["file"], []).append(label)
    require(labels, f"{path} has no rows under its header")
    return labels

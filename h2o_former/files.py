"""Reading users' text files, and writing files whole or not at all."""

import csv
import json
import math
import os
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from h2o_former.errors import InputError

_MOST_TITLE_LINES = 20


class Row(NamedTuple):
    """One line of a table, split into fields, which knows where it came from."""

    path: Path
    line: int
    fields: list[str]

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause}")

    def numbers(self, count: int) -> list[float]:
        """The row as exactly `count` finite numbers."""
        try:
            values = list(map(float, self.fields))
        except ValueError as error:
            raise self.error(str(error)) from None
        if len(values) != count:
            raise self.error(f"expected {count} numbers, found {len(values)}")
        if not all(map(math.isfinite, values)):
            raise self.error("holds NaN or infinity")
        return values

    def integer(self, index: int, name: str) -> int:
        """Field `index` as a whole number from 0 up."""
        if index >= len(self.fields):
            raise self.error(f"{name} is missing")
        if not (digits := self.fields[index].removesuffix(".0")).isdecimal():
            raise self.error(f"{name} must be a whole number, found {self.fields[index]!r}")
        return int(digits)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None


def read_rows(path: Path, separators: str = "") -> list[Row]:
    """The lines that are not blank, split on white space and on each of `separators`."""
    text = read_text(path)
    for separator in separators:
        text = text.replace(separator, " ")
    lines = enumerate(map(str.split, text.splitlines()), 1)
    return [Row(path, number, fields) for number, fields in lines if fields]


def read_csv(path: Path, columns: Sequence[str], optional: Collection[str] = ()) -> list[Row]:
    """The named columns, in that order, of a table whose header separates by commas, semicolons or tabs."""
    lines, needed = read_text(path).splitlines(keepends=True), set(columns) - set(optional)
    headers = (
        (
            start,
            delimiter,
            [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter), [])],
        )
        for start, line in enumerate(lines[:_MOST_TITLE_LINES], 1)
        for delimiter in ",;\t"
    )
    start, delimiter, header = max(
        headers, key=lambda found: len(needed & set(found[2])), default=(0, ",", [])
    )
    if missing := [name for name in columns if name in needed and header.count(name) != 1]:
        raise InputError(f"{path}: needs one column named {missing[0]}")
    table, rows = csv.reader(lines[start:], delimiter=delimiter), []
    places = [header.index(name) if name in header else None for name in columns]
    for cells in table:
        row = Row(path, start + table.line_num, [cell.strip() for cell in cells])
        if not any(row.fields):
            continue
        if len(row.fields) <= max(place or 0 for place in places) or any(row.fields[len(header) :]):
            raise row.error(f"expected {len(header)} columns, found {len(row.fields)}")
        rows.append(row._replace(fields=["" if place is None else row.fields[place] for place in places]))
    return rows


def read_record(path: Path, separators: str = "") -> Row:
    """All fields of a file that holds one record, however it is broken into lines."""
    rows = read_rows(path, separators)
    return Row(path, rows[0].line if rows else 1, [field for row in rows for field in row.fields])


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file's name")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot make its folder ({error.strerror})") from None
    # Some writers choose their format by the suffix, so it stays last.
    partial = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield partial
        os.replace(partial, path)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        raise InputError(f"{path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False, ensure_ascii=False) + "\n")

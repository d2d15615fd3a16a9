"""The rows of a CSV, TSV, JSON or spreadsheet file, as people and other toolkits write them."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ctcasr.corpora.read.tables.workbooks import WORKBOOK_SUFFIXES, read_sheets
from ctcasr.corpora.split_names import role_of
from ctcasr.errors import InputError
from ctcasr.text_files import lines_of

if TYPE_CHECKING:
    from _csv import Reader

_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", *_JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_SEPARATORS = "\t,;|"
_HEADER_LINES = 20  # a title and notes may come first

# A row's line number, its column names as written, and its cells.
Row = tuple[int, tuple[str, ...], list[str]]


class RowError(Exception):
    """What is wrong with a row. Whoever catches it adds the file and line."""


def read_table(path: Path, is_header: Callable[[tuple[str, ...]], bool]) -> Iterator[Row]:
    """Yield each row that is not blank.

    The header is the first line that ``is_header`` accepts, which also settles the separator.
    If it accepts none, the likeliest line is yielded as a header with no cells, for the caller
    to say what it lacks.
    """
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".txt", ".tab", ".manifest", ""):
        raise InputError(
            f"{path} is not a manifest, which is a .csv, .tsv, .xlsx or .jsonl file with audio and "
            "text columns. Save a table as one of those, and unpack an archive."
        )
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _sheet_rows(path, is_header)
    start = "".join(islice(filter(str.strip, lines_of(path)), 2))
    if re.match(r"\s*\[\s*[{\]]", start):
        return _array_rows(path, "\n".join(lines_of(path)))
    if start.lstrip().startswith("{") or path.suffix.lower() in _JSON_SUFFIXES:
        return _json_rows(path, lines_of(path))
    return _separated_rows(path, is_header)


def _json_rows(path: Path, lines: Iterable[str]) -> Iterator[Row]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = decoder.decode(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise InputError(
                f"{path}, line {number}: expected one whole JSON object on each line, such as "
                '{"audio": "a.wav", "text": "hello"}.'
            )
        yield number, tuple(row), [as_cell(value) for value in row.values()]


def _array_rows(path: Path, text: str) -> Iterator[Row]:
    try:
        rows = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not whole JSON ({error}). Mend it there.") from None
    decoder, place, line, counted = json.JSONDecoder(), text.index("[") + 1, 1, 0
    for row in rows:
        place = _BETWEEN_ITEMS.match(text, place).end()  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, place), place
        if not isinstance(row, dict):
            raise InputError(f'{path}, line {line}: expected an object, with "audio" and "text".')
        yield line, tuple(row), [as_cell(value) for value in row.values()]
        place = decoder.raw_decode(text, place)[1]


def _sheet_rows(path: Path, is_header: Callable[[tuple[str, ...]], bool]) -> Iterator[Row]:
    """Several sheets may be tables if they are named for splits, which then come as a column."""
    sheets = {name: rows for name, rows in read_sheets(path) if any(map(any, rows))}
    tables = {}
    for name, rows in sheets.items():
        headers = (n for n, row in enumerate(rows[:_HEADER_LINES], 1) if is_header(tuple(row)))
        if header_line := next(headers, None):
            tables[name] = header_line
    if len(tables) > 1 and not all(map(role_of, tables)):
        raise InputError(
            f"{path} has several sheets that list audio: {', '.join(tables)}. Keep one, or name "
            "them train, dev and test."
        )
    for rows in [*sheets.values()][: not tables]:
        number, names = max(enumerate(rows[:_HEADER_LINES], 1), key=lambda x: sum(map(bool, x[1])))
        yield number, tuple(names), []
    for name, header_line in tables.items():
        header = sheets[name][header_line - 1]
        split = [name] * (bool(role_of(name)) and "split" not in map(str.lower, header))
        for number, cells in enumerate(sheets[name][header_line:], header_line + 1):
            if "".join(cells).strip() and cells != header:
                yield number, (*header, *["split"] * len(split)), cells + split


def as_cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return str(value.get("path") or "")  # Hugging Face's audio
    if isinstance(value, list):
        return " ".join(map(str, value))  # words or phones
    return "" if value is None else str(value)


def _separated_rows(path: Path, is_header: Callable[[tuple[str, ...]], bool]) -> Iterator[Row]:
    candidates = [
        (number, separator, tuple(next(_reader([line[:10_000]], separator))))
        for number, line in enumerate(islice(lines_of(path), _HEADER_LINES), 1)
        if line.strip(f' "{_SEPARATORS}')
        for separator in _SEPARATORS
    ]
    if not candidates:
        return
    found = next((each for each in candidates if is_header(each[2])), None)
    if found is None:
        number, _, names = max(candidates[: 3 * len(_SEPARATORS)], key=lambda each: len(each[2]))
        yield number, names, []
        return
    header_line, separator, names = found

    def body() -> Iterator[str]:
        return islice(lines_of(path), header_line, None)

    quoted = separator in ",;" or _quotes_are_syntax(body, separator)
    reader = _reader(body(), separator, strict=True, quoted=quoted)
    number = header_line + 1
    try:
        for cells in reader:
            if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
                raise InputError(
                    f"{path}, line {number}: {len(cells)} cells under {len(names)} columns. Put "
                    f"double quotes around a cell that contains {separator!r}."
                )
            # Files that were joined end to end repeat their header.
            if "".join(cells).strip() and tuple(cells) != names:
                yield number, names, cells
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: {error}. A cell that starts with a double quote must end "
            'with one, and any inside it are doubled: "say ""yes"" now".'
        ) from error


def _reader(
    lines: Iterable[str], separator: str, *, strict: bool = False, quoted: bool = True
) -> Reader:
    return csv.reader(
        (f"{line}\n" for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )


def _quotes_are_syntax(body: Callable[[], Iterator[str]], separator: str) -> bool:
    """Whether quotes enclose cells, as a spreadsheet's do, or are just text, as Common Voice's are.

    Read as syntax, a quotation that opens in one row and closes in another would swallow the rows
    between them.
    """
    if not any('"' in line for line in body()):
        return False
    try:
        rows = _reader(body(), separator, strict=True)
        return not any("\n" in cell and separator in cell for row in rows for cell in row)
    except csv.Error:
        return False

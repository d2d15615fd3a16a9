"""The rows of a CSV, TSV, JSON or spreadsheet file, as people and other toolkits write them."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctcasr.audio.io.opening import SUFFIXES
from ctcasr.corpora.read.tables.cells import Absent, Cells, as_column
from ctcasr.corpora.read.tables.workbooks import WORKBOOK_SUFFIXES, read_sheets
from ctcasr.corpora.split_names import role_of
from ctcasr.errors import InputError
from ctcasr.files.text_files import lines_of, read_text, text_blocks

if TYPE_CHECKING:
    from _csv import Reader

_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", *_JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_SEPARATORS = "\t,;|"
_HEADER_LINES = 20  # a title and notes may come first
_ROWS = 1024  # that are read together
_JSON = json.JSONDecoder(parse_int=str, parse_float=str)
_QUOTING = (
    "A cell that starts with a double quote must end with one, and any inside it are doubled: "
    '"say ""yes"" now".'
)

IsHeader = Callable[[tuple[str, ...]], bool]
Row = tuple[int, list[str]]  # its line and its cells


def read_table(path: Path, is_header: IsHeader) -> Iterator[Cells]:
    """Yield the rows that are not blank, some hundreds at a time.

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
        return _array_rows(path, read_text(path))
    if start.lstrip().startswith("{") or path.suffix.lower() in _JSON_SUFFIXES:
        return _json_rows(path)
    return _separated_rows(path, is_header)


def _json_rows(path: Path) -> Iterator[Cells]:
    for first, block in text_blocks(path):
        joined = block.rstrip().replace("\n", ",")
        lines: Sequence[int] = range(first, first + block.count("\n", 0, len(joined)) + 1)
        rows = _json(f"[{joined}]")  # three times as fast as one by one
        if not rows or len(rows) != len(lines) or {*map(type, rows)} != {dict}:
            texts = block.split("\n")
            lines = [number for number in lines if texts[number - first].strip()]
            rows = [_json(texts[number - first]) for number in lines]
            for number in (n for n, row in zip(lines, rows, strict=True) if type(row) is not dict):
                raise InputError(
                    f"{path}, line {number}: expected one whole JSON object on each line, such as "
                    '{"audio": "a.wav", "text": "hello"}.'
                )
        yield from _objects(lines, rows)


def _json(text: str) -> Any:
    try:
        return _JSON.decode(text)
    except (ValueError, RecursionError):
        return None


def _array_rows(path: Path, text: str) -> Iterator[Cells]:
    try:
        rows = _JSON.decode(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not whole JSON ({error}). Mend it there.") from None
    place, line, counted, lines = text.index("[") + 1, 1, 0, []
    for row in rows:
        place = _BETWEEN_ITEMS.match(text, place).end()  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, place), place
        if not isinstance(row, dict):
            raise InputError(f'{path}, line {line}: expected an object, with "audio" and "text".')
        lines.append(line)
        place = _JSON.raw_decode(text, place)[1]
    for first in range(0, len(rows), _ROWS):
        yield from _objects(lines[first : first + _ROWS], rows[first : first + _ROWS])


def _objects(lines: Sequence[int], rows: list[dict[str, Any]]) -> Iterator[Cells]:
    done, have_same_keys = 0, len(set().union(*rows)) == min(map(len, rows), default=-1)
    for alike in [rows] if have_same_keys else (list(x) for _, x in groupby(rows, dict.keys)):
        columns = [as_column(list(map(itemgetter(name), alike))) for name in alike[0]]
        yield Cells(lines[done : done + len(alike)], tuple(alike[0]), columns)
        done += len(alike)


def _under(names: tuple[str, ...], rows: Iterable[Row]) -> Iterator[Cells]:
    """Without blank rows, nor the header, which files that were joined end to end repeat."""
    headers = [*names], [f"\ufeff{names[0]}", *names[1:]]
    rows = (row for row in rows if "".join(row[1]).strip() and row[1] not in headers)
    while some := list(islice(rows, _ROWS)):
        lines, cells = zip(*some, strict=True)
        if min(map(len, cells)) < len(names):
            cells = tuple([*x, *repeat(Absent(), len(names) - len(x))] for x in cells)
        yield Cells(lines, names, list(zip(*cells, strict=False))[: len(names)], is_sheet=True)


def _sheet_rows(path: Path, is_header: IsHeader) -> Iterator[Cells]:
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
        yield Cells([number], tuple(names), [])
    for name, header_line in tables.items():
        header, *body = sheets[name][header_line - 1 :]
        names_split = role_of(name) and "split" not in map(str.lower, header)
        for cells in _under(tuple(header), enumerate(body, header_line + 1)):
            if names_split:
                split = [name] * len(cells.lines)
                yield cells._replace(names=(*header, "split"), columns=[*cells.columns, split])
            else:
                yield cells


def _separated_rows(path: Path, is_header: IsHeader) -> Iterator[Cells]:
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
        yield Cells([number], names, [])
        return
    header_line, separator, names = found

    def body() -> Iterator[str]:
        return (f"{line}\n" for line in islice(lines_of(path), header_line, None))

    quoted = separator in ",;" or _quotes_are_syntax(body, separator)
    reader = _reader(body(), separator, strict=True, quoted=quoted)
    yield from _under(names, _whole_rows(path, reader, header_line, len(names)))


def _whole_rows(path: Path, reader: Reader, header_line: int, width: int) -> Iterator[Row]:
    number, separator = header_line + 1, reader.dialect.delimiter
    # A quotation that opens in one row and closes in another takes in a recording's name.
    recording = re.compile(rf"\.({'|'.join(SUFFIXES)}) *[{separator}\n]", re.IGNORECASE)
    try:
        for cells in reader:
            last = header_line + reader.line_num
            if last > number and any("\n" in x and recording.search(x) for x in cells):
                raise InputError(
                    f"{path}, line {number}: a double quote opens here and closes in line {last}, "
                    f"which would make one cell of those rows. {_QUOTING}"
                )
            if len(cells) > width and "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {number}: {len(cells)} cells under {width} columns. Put "
                    f"double quotes around a cell that contains {separator!r}."
                )
            yield number, cells
            number = last + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: {error}. {_QUOTING}") from error


def _reader(
    lines: Iterable[str], separator: str, *, strict: bool = False, quoted: bool = True
) -> Reader:
    return csv.reader(
        lines,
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

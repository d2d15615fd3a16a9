"""What a spreadsheet leaves in a table that is not data: totals, errors, dates and short rows."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import compress

from ctcasr.corpora.read.tables.cells import Absent, Cells, Date, Merged, RowError

_TOTAL = re.compile(
    r"((\S+ )?(sub-?)?total[est]?( [\w ()]*)?|totaal|sum|summe|suma|somme|gesamt|average|mean|count"
    r"|итого|всего|合计|合計|总计|總計)\s*:?",
    re.IGNORECASE,
)
# Excel's and Google's in any language, such as #NAME?, #¡REF! and #N/A; and LibreOffice's.
_ERROR = re.compile(r"#[¿¡]?[^\s#a-z]{2,14} ?[?!]|#(N/?[ABDV]|Н/Д)|Err:\d{3}")


def without_totals(cells: Cells, audio: int) -> tuple[Cells, list[int]]:
    """Also the lines of the totals. Such a row names no file, and begins with a word for it."""
    totals = set()
    for row, path in enumerate(cells.columns[audio]):
        if not path.rpartition(".")[2].isalnum() or "." not in path or path[-1].isdigit():
            label = next(filter(None, (x[row].strip() for x in cells.columns)), "")
            is_unnamed = path.strip() == label or not any(map(str.isalpha, path))
            if is_unnamed and _TOTAL.fullmatch(label):
                totals.add(row)
    if not totals:
        return cells, []
    kept = [row not in totals for row in range(len(cells.lines))]
    columns = [list(compress(column, kept)) for column in cells.columns]
    rest = cells._replace(lines=list(compress(cells.lines, kept)), columns=columns)
    return rest, [cells.lines[row] for row in sorted(totals)]


def require_as_typed(cells: Cells, places: Mapping[str, int]) -> None:
    """Refuse a cell that is read, if what was typed into it is lost."""
    text = places.get("text", places.get("phones"))
    for ours, place in places.items():
        column = cells.columns[place]
        kinds, whole = list(map(type, column)), "".join(column)
        if place == text and Absent in kinds:
            fault = "the row ends before its text. Check its separators."
            raise RowError(fault, kinds.index(Absent))
        if place == text and Merged in kinds:
            fault = "its text is merged with that of the row above. Give each row its own."
            raise RowError(fault, kinds.index(Merged))
        if Date in kinds:
            fault = f"the spreadsheet made its {ours} a date. Type it again as text."
            raise RowError(fault, kinds.index(Date))
        if "#" in whole or "Err:" in whole:
            for row, cell in enumerate(column):
                if _ERROR.fullmatch(cell.strip()):
                    raise RowError(
                        f"its {ours} is a spreadsheet's error ({cell.strip()}). Type it again, "
                        "after an apostrophe if it begins with =, + or -.",
                        row,
                    )

"""What someone changed in a report's rows of an exported table."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from edgespec.errors import InputError
from edgespec.reports import wording
from edgespec.reports.correction import ATTRIBUTES, COLUMNS, part_of
from edgespec.reports.document import one_line
from edgespec.reports.editing import NUMBERS, Edit, typed_text
from edgespec.reports.merging.cells import date_of, is_same, typed, typed_number
from edgespec.reports.record import UNCHECKED
from edgespec.reports.render import records, workbook
from edgespec.reports.render.records import HISTORY, KEY, PART, own_name
from edgespec.reports.sources.rows import carried
from edgespec.reports.sources.table import Cell
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, REMARKS, DateOrder

Cells = Mapping[str, Cell]  # by header
# Runs an edit, and notes an InputError under a column's name in place of raising it.
Attempt = Callable[[str, Callable[[], object]], None]

_NUMBER = r"\d+(?:[.,]\d+)?"
_FINDING = re.compile(
    rf"(?P<name>.+?):\s*(?P<status>present|absent|not checked)(?:,?\s*(?:(?P<bound>under|at most|over|at least) )?"
    rf"(?:(?P<low>{_NUMBER})\s*(?:to|-)\s*)?(?P<count>{_NUMBER})(?: of (?P<out_of>{_NUMBER}))?\s*(?P<unit>[^(;]*?)"
    r"\s*(?:\([^)]*\))?)?(?:; stage: (?P<stage>.*?))?(?:; part: (?P<part>.*?))?(?:; severity: (?P<severity>.*?))?",
    re.IGNORECASE,
)
_BETWEEN_FINDINGS = re.compile(r";\s*(?=[^;]+?:\s*(?:present|absent|not checked))", re.IGNORECASE)
_ACTION = re.compile(
    r"(?P<quote>.+?)(?: \((?=rate|interval)(?:rate: (?P<rate>.*?))?(?:; )?(?:interval: (?P<interval>.*))?\))?"
)


class RowEdits:
    """Cells are compared with the report as it was exported, so an old file takes back no later correction."""

    def __init__(self, stored: StoredReport, order: DateOrder | None, attempt: Attempt) -> None:
        self.edit, self.ignored = Edit(stored.report), set[str]()  # the headers of edited cells that follow from others
        self._stored, self._report, self._order, self._attempt = stored, stored.report, order, attempt
        self._template = stored.report.template
        self._rows = {row[PART] or 0: row for row in records.report_rows(stored, by_choice=True)}

    def report_row(self, cells: Cells) -> None:
        self._check_id(cells)
        number = self._part(cells)
        changed = {name: cell for name, cell in cells.items() if not self._is_same(self._rows[number].get(name), cell)}
        for item in self._template.findings.choices if self._template.findings else ():
            own = {
                name: changed.pop(f"{item} {name}") for name in records.CHOICE_COLUMNS if f"{item} {name}" in changed
            }
            if own:
                self._attempt(item, lambda item=item, own=own: self._choice(number, item, own))  # type: ignore[misc]
        self._cells(number, changed)

    def finding_rows(self, rows: Sequence[Cells]) -> None:
        """All of the report's rows in the sheet of findings. One that is gone is removed."""
        if not (findings := self._template.findings):
            return
        names = {name: own_name(self._template, name) for name in ATTRIBUTES if name != findings.key}
        names["name"] = own_name(self._template, findings.key)
        exported = list(workbook.finding_rows(self._stored))
        own = {
            *names.values(),
            *(own_name(self._template, name) for name in ("percent", "alert", "flags", "corrected")),
        }
        for number, found in self._changed_parts(rows, exported, own):
            wanted = [_typed_finding({at: row[name] for at, name in names.items() if name in row}) for row in found]
            before = len(self.edit.values)
            self._attempt(findings.label, lambda number=number, wanted=wanted: self.edit.findings(number, wanted))  # type: ignore[misc]
            if len(self.edit.values) == before and len(found) == len(exported):
                pairs = (
                    (name, was[name], row.get(name))
                    for was, row in zip(exported, found, strict=True)
                    for name in own - {*names.values()}
                )
                self.ignored |= {name for name, was, cell in pairs if cell is not None and not self._is_same(was, cell)}

    def action_rows(self, rows: Sequence[Cells]) -> None:
        names = {name: own_name(self._template, name) for name in workbook.ACTION_COLUMNS}
        for number, found in self._changed_parts(rows, list(workbook.action_rows(self._stored)), {*names.values()}):
            actions = [{at: typed(row.get(name)) or None for at, name in names.items()} for row in found]
            self._quotes(number, ACTIONS, [action for action in actions if action["quote"]])

    def _changed_parts(
        self, rows: Sequence[Cells], exported: Sequence[records.Row], own: set[str]
    ) -> Iterator[tuple[int, list[Cells]]]:
        """Each part whose rows differ in the sheet's own columns. The report's columns beside them count too."""
        for row in rows:
            self._check_id(row)
        numbered = [(self._part(row, may_be_top=True), row) for row in rows]
        for number in range(len(self._report.parts) + 1):
            found = [row for at, row in numbered if at == number]
            before = [row for row in exported if (row[PART] or 0) == number]
            beside = workbook.beside(self._stored, number, {})
            for row in found:
                filled = {name: cell for name, cell in row.items() if name not in own and cell is not None}
                self._cells(
                    number, {at: cell for at, cell in filled.items() if not self._is_same(beside.get(at), cell)}
                )
            if len(found) != len(before) or not all(
                self._is_same(was.get(name), row[name])
                for was, row in zip(before, found, strict=True)
                for name in own & row.keys()
            ):
                yield number, found

    def _check_id(self, cells: Cells) -> None:
        """A row that was copied, or sorted apart from its last columns, would put another report's values here."""
        name, own = ("note", self._report.note) if self._report.id is None else ("id", self._report.id)
        if typed(cells.get(name)) and not self._is_same(own, cells[name]):
            raise InputError(
                f"its {name} is not that of the report which its last columns name, so none of its edits are taken; "
                f"put the {name} back, or give new notes to `edgespec report`"
            )

    def _part(self, cells: Cells, may_be_top: bool = False) -> int:
        text = typed(cells.get(PART)) or "0"
        if not text.isdecimal() or not (int(text) in self._rows or (may_be_top and not int(text))):
            raise InputError(f"its {PART} must be one of {', '.join(map(str, self._rows))}")
        return int(text)

    def _is_same(self, exported: object, cell: Cell) -> bool:
        return is_same(exported, cell, self._order)

    def _cells(self, number: int, changed: Cells) -> None:
        for name, cell in changed.items():
            if name not in (KEY, PART) and not (name.startswith(HISTORY) and not name.endswith("(input)")):
                self._attempt(name, lambda name=name, cell=cell: self._cell(number, name, cell))  # type: ignore[misc]

    def _cell(self, number: int, name: str, cell: Cell) -> None:
        template, text = self._template, typed(cell)
        quotes = {own_name(template, key): key for key in (ACTIONS, REMARKS)}
        if field := next((one for one in template.fields if one.key == name), None):
            if field.type == "date":
                text = str(date_of(cell, self._order) or text)
            self.edit.field(number, name, typed_number(cell) if field.type in ("integer", "number") else text)
        elif template.findings and name == FINDINGS:
            self._listed(number, text)
        elif template.findings and name == NOT_CHECKED:
            self._unchecked(number, [one.strip() for one in text.split(";") if one.strip()])
        elif name in quotes:
            pieces = [one.strip() for one in text.split(records.BETWEEN_QUOTES) if one.strip()]
            parsed = [match.groupdict() for one in pieces if (match := _ACTION.fullmatch(one_line(one)))]
            self._quotes(number, quotes[name], parsed if quotes[name] == ACTIONS else pieces)
        elif name == "flags":
            self._flags(number, text)
        elif name in ("id", "note"):
            raise InputError(f"a report's {name} is its source's, so change it there and run the batch again")
        elif any(name in headers for headers in records.headers_of(template, by_choice=True)):
            self.ignored.add(name)
        else:
            header = name if name in self._report.columns else name.removesuffix(" (input)")
            self.edit.set({(0, COLUMNS, header): (text if isinstance(cell, str) else carried(cell)) if text else None})

    def _quotes(self, number: int, key: str, listed: list[Any]) -> None:
        """A part's cell begins with what the parts share."""
        shared = self._report.record.get(key) or [] if number else []
        self.edit.quotes(number, key, [one for one in listed if one not in shared])

    def _flags(self, number: int, text: str) -> None:
        """One that was deleted from the cell has been checked."""
        for at in {0, number}:
            for flag in part_of(self._report, at).flags:
                if one_line(flag.reason) not in one_line(text):
                    self.edit.dismiss(at, flag)

    def _choice(self, number: int, item: str, cells: Cells) -> None:
        path = records.shown_finding(self._report.split()[max(0, number - 1)], item)[0]
        wanted = _typed_finding(cells) | ({} if path else {"name": item})
        self.edit.finding(number, self.edit.key_at(number, path) if path else None, wanted)

    def _listed(self, number: int, text: str) -> None:
        part = self._report.split()[max(0, number - 1)]
        wanted = []
        known = dict(zip(map(one_line, records.finding_texts(part)), wording.findings_of(part), strict=True))
        for piece in filter(None, _BETWEEN_FINDINGS.split(one_line(text).strip("; "))):
            if (entry := known.get(piece)) and self._template.findings:
                name = wording.finding_name(self._template.findings, entry)
                wanted.append({at: typed_text(entry.get(at)) for at in ATTRIBUTES} | {"name": name})
            elif match := _FINDING.fullmatch(piece):
                wanted.append(
                    _typed_finding({at: words for at, words in match.groupdict().items() if words or at != "stage"})
                )
            else:
                raise InputError(f'{piece!r} is not in the form "mealybug: present, 3 vines"')
        self.edit.findings(
            number, [*wanted, *({"name": name, "status": UNCHECKED} for name in wording.unchecked_of(part))]
        )

    def _unchecked(self, number: int, names: list[str]) -> None:
        before = wording.unchecked_of(self._report.split()[max(0, number - 1)])
        for name in (name for name in names if name not in before):
            self.edit.finding(number, None, {"name": name, "status": UNCHECKED})
        for at in (at for at, name in enumerate(before) if name not in names):
            key = self.edit.key_at(number, f"{NOT_CHECKED}.{at}")
            if (number, FINDINGS, key, "status") not in self.edit.values:  # or it has moved to the findings
                self.edit.remove(number, key)


def _typed_finding(cells: Cells) -> dict[str, str]:
    return {name: typed_number(cell) if name in NUMBERS else typed(cell) for name, cell in cells.items()}

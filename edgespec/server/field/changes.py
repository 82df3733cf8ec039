"""What the page's forms send, turned into corrections."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from edgespec.errors import InputError
from edgespec.reports import wording
from edgespec.reports.correction import ATTRIBUTES, REMOVED, part_of
from edgespec.reports.document import one_line
from edgespec.reports.editing import Edit
from edgespec.reports.record import Flag
from edgespec.reports.report import MAX_NOTE_CHARACTERS
from edgespec.reports.stored.report import StoredReport, this_device, timestamp
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, REMARKS
from edgespec.server.bodies import Body
from edgespec.server.failures import Failure

Typed = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)]
# Of actions or remarks, by part and key. One that is removed is None, so that the others keep their places.
Quotes = dict[tuple[int, str], list[Any]]


class Change(Body):
    action: Literal["set", "remove", "dismiss"]
    part: Annotated[int, Field(ge=0)] = 0
    path: str
    values: dict[str, Typed] = Field(default_factory=dict)
    reason: str = ""  # of the flag to dismiss

    def make(self, edit: Edit, quotes: Quotes) -> None:
        report, number, key = edit.report, self.part, self.path.partition(".")[0]
        if number > len(report.parts):
            raise InputError("this report has no such part")
        attributes = {name: text for name, text in self.values.items() if name in ATTRIBUTES}
        if self.action == "dismiss":
            edit.dismiss(number, Flag(self.path, self.reason))
        elif any(field.key == self.path for field in report.template.fields):
            edit.field(number, self.path, self.values.get("value", ""))
            edit.confirm(number, self.path)
        elif key in (ACTIONS, REMARKS):
            part = part_of(report, number).record.get(key)
            self._quote(key, quotes.setdefault((number, key), list(part) if isinstance(part, list) else []))
        elif self.action == "remove":
            edit.remove(number, edit.key_at(number, self.path))
        elif self.path == FINDINGS or key == REMOVED:
            edit.put(number, None, {"name": ""} | attributes)
        elif key in (FINDINGS, NOT_CHECKED):
            edit.put(number, edit.key_at(number, self.path), attributes)
            edit.confirm(number, self.path)
        else:
            raise InputError(f"this report has no field {self.path!r}")

    def _quote(self, key: str, listed: list[Any]) -> None:
        typed = {name: one_line(self.values.get(name, "")) or None for name in ("quote", "rate", "interval")}
        if self.action == "set" and not typed["quote"]:
            raise InputError("say what was done" if key == ACTIONS else "the remark is empty")
        entry = None if self.action == "remove" else typed if key == ACTIONS else typed["quote"]
        places = [f"{key}.{at}" for at in range(len(listed))]
        if self.path == key:
            listed.append(entry)
        elif self.path not in places:
            raise InputError(f"this report has nothing at {self.path!r}")
        elif not (entry and _as_text(entry) == _as_text(listed[places.index(self.path)])):
            listed[places.index(self.path)] = entry


def _as_text(entry: Any) -> str:
    return one_line(wording.action_text(entry) if isinstance(entry, dict) else entry or "")


def with_changes(stored: StoredReport, changes: Sequence[Change]) -> StoredReport:
    """All or none. Each was made to the report as it is, as when they waited for a connection.

    A refusal's `param` is the index of its change.
    """
    whole = Edit(stored.report)
    quotes: Quotes = {}
    for index, change in enumerate(changes):
        try:
            change.make(edit := Edit(stored.report), quotes)
            whole.set(edit.values)
        except InputError as error:
            raise Failure(400, "change_refused", str(error), param=str(index)) from None
    for (number, key), listed in quotes.items():
        whole.quotes(number, key, [one for one in listed if one])
    return stored.corrected(whole.values, timestamp(), this_device())

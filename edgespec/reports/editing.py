"""What a person typed, on the page or in an exported file, checked and turned into values to correct."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from edgespec.errors import InputError
from edgespec.reports import wording
from edgespec.reports.alerts import choice_named
from edgespec.reports.correction import (
    AMOUNTS,
    ATTRIBUTES,
    FLAGS,
    REMOVED,
    CorrectedReport,
    Finding,
    Path,
    free_key,
    part_of,
    value_at,
)
from edgespec.reports.document import one_line
from edgespec.reports.extraction.given import given_values
from edgespec.reports.extraction.lexicon import spellings
from edgespec.reports.language.terms import singular
from edgespec.reports.language.words import fold
from edgespec.reports.record import ABSENT, LOWER_BOUNDS, PRESENT, UNCHECKED, UPPER_BOUNDS, Flag
from edgespec.reports.template import FINDINGS, OTHER, Field, Findings
from edgespec.system.validation import one_of

STATUSES = (PRESENT, ABSENT, UNCHECKED)
NUMBERS = ("count", "low", "out_of")
_LARGEST = 1e15

# A finding's attributes as text. One that is left out stays as it is, and empty text means not recorded.
Typed = Mapping[str, str]


class Edit:
    """Each method raises InputError, and changes nothing, if what was typed makes no sense."""

    def __init__(self, report: CorrectedReport) -> None:
        self.report = report
        self.values: dict[Path, Any] = {}

    def set(self, values: Mapping[Path, Any]) -> None:
        for path, value in values.items():
            if self.values.get(path, value) != value:
                what = " ".join(path[2:] or path[1:])
                raise InputError(f"{what} is changed in two places, to {self.values[path]} and to {value}")
        self.values |= values

    def field(self, number: int, key: str, text: str) -> None:
        wanted = next((one for one in self.report.template.fields if one.key == key), None)
        if wanted is None:
            raise InputError(f"this report has no field {key!r}")
        if (value := self._converted(wanted, text)) != part_of(self.report, number).record[key]:
            self.set({(number, key): value})

    def quotes(self, number: int, key: str, listed: list[Any]) -> None:
        """The actions, or the other remarks."""
        if listed != (part_of(self.report, number).record.get(key) or []):
            self.set({(number, key): listed})

    def key_at(self, number: int, path: str) -> str:
        """Of the finding at a path such as findings.2 or not_checked.0."""
        found = (key for key, one in self._listed(number).items() if wording.concerns(path, one.path))
        if (key := next(found, None)) is None:
            raise InputError(f"this report has nothing at {path!r}")
        return key

    def remove(self, number: int, key: str) -> None:
        # With the count, so that one corrected elsewhere meanwhile shows as a conflict.
        self.set({(number, FINDINGS, key, "status"): REMOVED, (number, FINDINGS, key, "count"): None})

    def finding(self, number: int, key: str | None, typed: Typed, taken: Sequence[str] = ()) -> str:
        """With no key it is added, in place of a row that says it was absent or not checked. Return its key."""
        listed = self._listed(number)
        name = self.name_of(typed["name"]) if "name" in typed or key is None else self._name(listed[key])
        if key is not None and name.casefold() == self._name(listed[key]).casefold():
            self._amend(number, key, listed[key].entry, {at: text for at, text in typed.items() if at != "name"})
            return key
        kept = {at: typed_text(listed[key].entry.get(at)) for at in ATTRIBUTES} if key else {"status": PRESENT}
        busy = [other for other, one in listed.items() if other in taken or one.entry["status"] == PRESENT]
        target = free_key(name, [*busy, *taken])
        former = self.report.findings_by_key(number).get(target)
        whole = dict.fromkeys(ATTRIBUTES, "") | kept | dict(typed) | {"name": one_line(typed["name"])}
        self._amend(number, target, former.entry if former else {}, whole)
        if key is not None:
            self.remove(number, key)
        return target

    def put(self, number: int, key: str | None, typed: Typed) -> None:
        """Change or add a finding, in place of any others that it repeats or contradicts."""
        listed = self._listed(number)
        name = self.name_of(typed["name"]) if "name" in typed or key is None else self._name(listed[key])
        kept = {at: typed_text(listed[key].entry.get(at)) for at in ATTRIBUTES} if key else {"status": PRESENT}
        whole = dict.fromkeys(ATTRIBUTES, "") | kept | dict(typed)
        namesakes = [other for other, one in listed.items() if self._name(one).casefold() == name.casefold()]
        is_new = key not in namesakes
        rivals = [one for one in namesakes if one != key and _displaces(whole, listed[one].entry, is_new)]
        if not is_new:
            self.finding(number, key, typed)
            rivals *= any(path[:3] == (number, FINDINGS, key) for path in self.values)
        elif rivals:
            self.finding(number, first := rivals.pop(0), whole)
            self.confirm(number, listed[first].path)
        else:
            self.finding(number, None, whole, list(listed))
        for other in rivals + ([key] if key and is_new else []):
            self.remove(number, other)

    def findings(self, number: int, wanted: Sequence[Typed]) -> None:
        """The whole list. Each is taken for the finding of its name that it is most like."""
        listed, names = self._listed(number), [self.name_of(one.get("name", "")).casefold() for one in wanted]
        pairs = [
            (sum(text != typed_text(one.entry.get(at)) for at, text in typed.items()), index, key)
            for index, typed in enumerate(wanted)
            for key, one in listed.items()
            if names[index] == self._name(one).casefold()
        ]
        keys: dict[int, str] = {}
        for _, index, key in sorted(pairs):
            if index not in keys and key not in keys.values():
                keys[index] = key
        trial = Edit(self.report)
        for index, typed in enumerate(wanted):
            keys[index] = trial.finding(number, keys.get(index), typed, list(keys.values()))
        for key in listed.keys() - keys.values():
            trial.remove(number, key)
        self.set(trial.values)

    def dismiss(self, number: int, flag: Flag) -> None:
        """For a conflict, this chooses the value that is shown."""
        if flag not in part_of(self.report, number).flags:
            raise InputError("this report has no such flag")
        for path in (path for path, one in self.report.conflicts.items() if one == flag):
            self.values.setdefault(path, value_at(self.report, self.report.columns, path))
        places = (key for key, one in self._listed(number).items() if wording.concerns(flag.field, one.path))
        self.set({(number, FLAGS, next(places, flag.field), flag.reason): True})

    def confirm(self, number: int, place: str) -> None:
        """Dismiss the flags on a field or a finding."""
        for flag in part_of(self.report, number).flags:
            if wording.concerns(flag.field, place):
                self.dismiss(number, flag)

    def name_of(self, typed: str) -> str:
        """The choice that it means, as in a note, or else itself."""
        findings = self._findings()
        if not any(char.isalnum() for char in typed):
            raise InputError(f"name the {findings.noun}")
        known = (
            self._name(one) for number in range(len(self.report.parts) + 1) for one in self._listed(number).values()
        )
        if (name := one_line(typed)) in findings.choices or name in known:
            return name
        return name if (choice := choice_named(findings, name)) == OTHER else choice

    def _findings(self) -> Findings:
        if not self.report.template.findings:
            raise InputError("this report has no findings")
        return self.report.template.findings

    def _listed(self, number: int) -> dict[str, Finding]:
        return {key: one for key, one in self.report.findings_by_key(number).items() if one.path}

    def _name(self, finding: Finding) -> str:
        return one_line(wording.finding_name(self._findings(), finding.entry))

    def _amend(self, number: int, key: str, old: Mapping[str, Any], typed: Typed) -> None:
        new = {
            at: self._attribute(at, text)
            for at, text in typed.items()
            if one_line(text) != one_line(typed_text(old.get(at)))
        }
        new = {at: value for at, value in new.items() if value != old.get(at)}
        if not new:
            return
        if self.report.parts and not number:
            raise InputError("this note covers several places, and a finding belongs in one of its parts")
        if new.get("count") and "status" not in new and old.get("status") != PRESENT:
            new["status"] = PRESENT
        if "count" in new:  # a range or a bound goes with the count that it was read with, unless it is in view
            stale = ("unit", "low", "bound", "out_of") if new["count"] is None else {"low", "bound"} - typed.keys()
            new |= {at: None for at in stale if old.get(at) is not None}
            if "low" not in new and old.get("low") is not None and old["low"] >= new["count"]:
                new["low"] = None
        if (entry := {**old, **new})["status"] == PRESENT:
            _check_amount(entry)
        elif "status" in new:
            new = {at: value for at, value in new.items() if at not in AMOUNTS} | {"count": None}
        elif any(new.get(at) for at in AMOUNTS):
            raise InputError(f"what is {entry['status']} has no amount")
        self.set({(number, FINDINGS, key, at): value for at, value in new.items()})

    def _attribute(self, name: str, text: str) -> Any:
        text = one_line(text)
        if name == "status":
            one_of("the status", text := text.lower() or REMOVED, (*STATUSES, REMOVED))
        if name in NUMBERS:
            return self._converted(Field(name, "number", wording.capitalized(name.replace("_", " ")), ""), text)
        if name == "bound" and text:
            one_of("the bound", text := text.lower(), UPPER_BOUNDS + LOWER_BOUNDS)
        if name == "unit" and text and (units := self._findings().units):
            if not (meant := [unit for spelling, unit in spellings(units) if fold(spelling) == fold(text)]):
                raise InputError(f"{text!r} is not one of this template's units, which are {', '.join(units)}")
            return meant[0]
        return text or None

    def _converted(self, wanted: Field, text: str) -> Any:
        if not text.strip():
            return None
        read = given_values(dataclasses.replace(self.report.template, fields=(wanted,)), {wanted.key: text})
        if read.flags:
            raise InputError(f"{wanted.label}: {read.flags[0].reason}")
        value = read.record[wanted.key]
        if isinstance(value, int | float) and not abs(value) < _LARGEST:
            raise InputError(f"{wanted.label}: that number is too large")
        if isinstance(value, int | float) and wanted.units:
            _check_share(wanted.label, value, wanted.units[0])
        return value


def _displaces(typed: Typed, entry: Mapping[str, Any], is_new: bool) -> bool:
    """Whether the two can't both stand. Eggs and no adults can, and so can counts in two units."""
    details = [(fold(typed[at].strip()), fold(entry.get(at) or "")) for at in ("stage", "part")]
    if any(ours and theirs and singular(ours) != singular(theirs) for ours, theirs in details):
        return False
    if entry["status"] != PRESENT:
        return is_new or (typed["status"] == PRESENT and not any(theirs for _, theirs in details))
    if typed["status"] != PRESENT:
        return not any(ours and not theirs for ours, theirs in details)
    is_alike = all(bool(ours) == bool(theirs) for ours, theirs in details)
    return is_new and is_alike and (entry.get("count") is None or typed["unit"] == (entry.get("unit") or ""))


def _check_share(label: str, number: float, unit: str) -> None:
    if number > 100 and unit.casefold().startswith(("percent", "per cent", "%")):
        raise InputError(f"{label}: a share can't be above 100 percent")


def _check_amount(entry: Mapping[str, Any]) -> None:
    count, low, whole = entry.get("count"), entry.get("low"), entry.get("out_of")
    if any((entry.get(name) or 0) < 0 for name in NUMBERS):
        raise InputError("Count: it can't be below zero")
    if count == 0:
        raise InputError("Count: it is 0, so set the status to absent")
    _check_share("Count", count or 0, entry.get("unit") or "")
    if whole is not None and (count or 0) > whole:
        raise InputError(f"Count: it can't be more than the {wording.number_text(whole)} that it is out of")
    if low is not None and not low < (count or 0):
        raise InputError(f"Count: the range starts at {wording.number_text(low)}; change or clear that too")


def typed_text(value: object) -> str:
    """As someone would type it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else wording.number_text(value) if isinstance(value, int | float) else str(value)

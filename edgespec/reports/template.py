"""A template: what to read from a note, and what to say in its report. `template_file` reads one from TOML."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

FieldType = Literal["date", "integer", "number", "name", "text", "choice", "boolean"]
DateOrder = Literal["month-first", "day-first"]
Source = Literal["record", "note"]
# A term's other spellings and abbreviations, by the term.
Terms = Mapping[str, tuple[str, ...]]

FINDINGS = "findings"
NOT_CHECKED = "not_checked"
ACTIONS = "actions"
REMARKS = "other_remarks"
OTHER = "other"
# Those of every finding, besides the template's own. The first six are reader 1's.
FINDING_KEYS = (
    "name", "status", "count", "unit", "percent", "threshold",
    "stage", "severity", "part", "low", "bound", "out_of", "alert",
)  # fmt: skip


@dataclass(frozen=True)
class Field:
    key: str
    type: FieldType
    label: str
    question: str
    cues: tuple[str, ...] = ()  # words that stand beside the value
    units: tuple[str, ...] = ()  # words that follow a number; the first is shown in reports
    choices: Terms = field(default_factory=dict)  # all that a choice may be; for a name, those that are known
    columns: tuple[str, ...] = ()  # spreadsheet headers that hold it, besides its key and label
    alert_below: float | None = None
    alert_above: float | None = None
    alert_on: tuple[str, ...] = ()  # choices, or "yes" or "no"
    required: bool = False
    denied: tuple[str, ...] = ()  # words that mean "no" when they are denied, and nothing otherwise
    opposites: tuple[str, ...] = ()  # words that mean "no"
    avoid: tuple[str, ...] = ()  # words that show a date or a number near them to be something else's
    codes: Mapping[str, str] = field(default_factory=dict)  # what a column's codes stand for; empty for unknown


@dataclass(frozen=True)
class Threshold:
    """With no unit and no number, presence is enough."""

    item: str
    unit: str | None = None
    at_least: float | None = None


@dataclass(frozen=True)
class Findings:
    """The list of things looked for. Each is present or absent, and may have a count."""

    label: str
    key: str  # of the thing's name in each finding, such as "pest"
    noun: str  # for questions, such as "pest or disease"
    choices: Terms
    others: tuple[str, ...] = ()  # known things that are recorded as "other"
    other_endings: tuple[str, ...] = ()  # last words of such things' names, such as "beetle"
    ignore: tuple[str, ...] = ()  # look-alikes that are no finding
    units: Terms = field(default_factory=dict)
    share_of: str | None = None  # a number field; counts in its unit are also given as a percentage of it
    thresholds: tuple[Threshold, ...] = ()
    question: str = ""  # that the model answers by quoting the things
    signs: tuple[str, ...] = ()  # symptoms and the like, which are no finding by themselves
    stages: tuple[str, ...] = ()  # besides the life stages that every template knows


@dataclass(frozen=True)
class Section:
    """Fixed text, or prose that the model drafts from `instruction`."""

    key: str
    title: str
    text: str = ""
    instruction: str = ""
    source: Source = "record"  # what the model is shown


@dataclass(frozen=True)
class Template:
    name: str
    digest: str  # of the file's content
    title: str
    subject: str
    fields: tuple[Field, ...]
    findings: Findings | None = None
    sections: tuple[Section, ...] = ()
    glossary: Mapping[str, str] = field(default_factory=dict)  # what abbreviations stand for
    languages: Mapping[str, Terms] = field(default_factory=dict)  # English terms in other languages, by language
    keywords: tuple[str, ...] = ()  # further words that show a note to be on the subject
    treatments: tuple[str, ...] = ()  # products and actions that drafted prose may not bring in
    personal: tuple[str, ...] = ()  # words that are terms only when said of a person
    date_order: DateOrder | None = None  # of dates such as 3/4/2025
    note_columns: tuple[str, ...] = ()  # spreadsheet headers whose text makes up the note
    group_by: tuple[str, ...] = ()  # the fields by which a batch's summary is grouped
    source: str = field(default="", repr=False, compare=False)  # its TOML

    @property
    def part_field(self) -> Field | None:
        """The name that tells apart the blocks or machines in one note: the last that groups, or else the first."""
        names = {field.key: field for field in self.fields if field.type == "name" and not field.choices}
        return next((names[key] for key in (*reversed(self.group_by), *names) if key in names), None)

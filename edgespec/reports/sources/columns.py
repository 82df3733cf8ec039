"""Which columns hold the note, the id and the template's fields."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edgespec.errors import InputError
from edgespec.reports.sources.table import plain_name
from edgespec.reports.template import Field, Template

log = logging.getLogger("edgespec")

_FORM_IDS = ("KEY", "_uuid", "meta-instanceID", "instanceID", "__id", "_id", "_index")
_FORM_MARKS = {*_FORM_IDS, "meta/instanceID", "SubmissionDate", "_submission_time"}
# ODK Central adds these after KEY. They are about the submission, and answer no question.
_ODK_METADATA = {"Status", "ReviewState", "DeviceID", "Edits"}
# What stands between a group and its question: in KoboToolbox, ODK Central and ODK Briefcase.
_GROUP_MARK = re.compile(r"/|(?<=\w)[-:](?=\w)")
_MOST_MARKS_IN_QUESTION = 8
_MAX_LISTED, _MAX_LISTED_CHARACTERS = 60, 90
# More than any number of matching fields, so that the row with the note's column is the header.
_HAS_NOTE = 10_000


@dataclass(frozen=True)
class Columns:
    """Indexes of columns. A field has a list for each of its names, the best first."""

    note: list[int]
    ids: list[int]
    fields: dict[str, list[list[int]]]


def is_form_export(headers: Iterable[str]) -> bool:
    return not _FORM_MARKS.isdisjoint(headers)


class _Headers:
    def __init__(self, headers: Sequence[str]) -> None:
        self._headers = headers
        self._whole: dict[str, list[int]] = {}
        self._questions: dict[str, list[int]] = {}
        self._grouped: set[int] = set()
        is_form, known = is_form_export(headers), set(headers)
        self._metadata = range(headers.index("KEY"), len(headers)) if "KEY" in known else range(0)
        named = {index: header for index, header in enumerate(headers) if header}
        groups = Counter(_GROUP_MARK.split(header)[0] for header in named.values())
        for index, header in named.items():
            self._whole.setdefault(plain_name(header), []).append(index)
            for mark in list(_GROUP_MARK.finditer(header))[-_MOST_MARKS_IN_QUESTION:]:
                # "Threats/Other" beside "Threats" is one option of a multiple choice.
                if "/" not in header or header.rpartition("/")[0] not in known:
                    self._questions.setdefault(plain_name(header[mark.end() :]), []).append(index)
            # Elsewhere, "install-date" is just a name, and no "date".
            if is_form or groups[_GROUP_MARK.split(header)[0]] > 1:
                self._grouped.add(index)

    def whole(self, name: str) -> list[int]:
        return self._whole.get(plain_name(name), []) if plain_name(name) else []

    def any_group(self, name: str) -> list[int]:
        exact = [index for index, header in enumerate(self._headers) if header == name]
        return exact or self.whole(name) or self._questions.get(plain_name(name) or "?", [])

    def answers(self, name: str) -> list[int]:
        found = self.whole(name) or [index for index in self.any_group(name) if index in self._grouped]
        return [index for index in found if not (index in self._metadata and self._headers[index] in _ODK_METADATA)]


def header_score(headers: list[str], template: Template, chosen: Sequence[str]) -> int:
    known = _Headers(headers)
    fields = sum(bool(_field_columns(known, field)) for field in template.fields)
    return _HAS_NOTE * bool(_note_columns(known, template, chosen)) + fields + bool(_id_columns(known))


def names_note_and_more(score: int) -> bool:
    return score > _HAS_NOTE


def match_columns(headers: list[str], template: Template, chosen: Sequence[str], source: str) -> Columns:
    known = _Headers(headers)
    for name in chosen:
        if not known.any_group(name):
            raise InputError(f"{source} has no column {name!r}; its columns are {_listed(headers)}")
    note = _note_columns(known, template, chosen)
    if not note:
        raise InputError(f"{source} has no column 'note'; name the notes' with --column, from {_listed(headers)}")
    fields = {}
    for field in template.fields:
        usable = []
        for columns in _field_columns(known, field):
            if len({plain_name(headers[index]) for index in columns}) == 1:
                usable.append(columns)
            elif not usable:
                rivals = _listed([headers[index] for index in columns])
                log.warning("any of %s might be %r, so none is used; name one in its `columns`", rivals, field.key)
        if usable:
            fields[field.key] = usable
    return Columns(note, _id_columns(known), fields)


def _note_columns(known: _Headers, template: Template, chosen: Sequence[str]) -> list[int]:
    for names in (chosen,) if chosen else (("note",), template.note_columns, ("notes",)):
        if found := [index for name in names for index in known.any_group(name)]:
            return list(dict.fromkeys(found))
    return []


def _id_columns(known: _Headers) -> list[int]:
    return [index for name in ("id", *_FORM_IDS) for index in known.whole(name)]


def _field_columns(known: _Headers, field: Field) -> list[list[int]]:
    """A column with the very name comes before one in a group."""
    names = [field.key, field.label, *field.columns]
    if field.type in ("choice", "name", "text"):  # beside "EventTitle", "Event" holds only a code
        names = [f"{name} {ending}" for name in names if known.whole(name) for ending in ("title", "label")] + names
    names.sort(key=lambda name: not known.whole(name))
    return [list(columns) for columns in dict.fromkeys(tuple(known.answers(name)) for name in names) if columns]


def _listed(headers: Sequence[str]) -> str:
    names = [name if len(name) <= _MAX_LISTED_CHARACTERS else name[:_MAX_LISTED_CHARACTERS] + "…" for name in headers]
    shown = [repr(name) for name in names if name][:_MAX_LISTED]
    return ", ".join(shown) + (" and more" if len(names) > _MAX_LISTED else "")

"""Which columns hold the note, the id and the template's fields."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edgespec.errors import InputError
from edgespec.reports.sources.headers import HAS_NOTE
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
# Where ODK Central and KoboToolbox keep a reviewer's verdict, in their tables and in their JSON.
_REVIEWS = ("ReviewState", "__system/reviewState", "_validation_status", "_validation_status/uid")
# Columns that give the day on which a note was written, the surest first. The template's `date` follows "today".
_WRITTEN = ("date", "written", "timestamp", "start", "created", "created at", "SubmissionDate", "_submission_time")


@dataclass(frozen=True)
class Columns:
    """Indexes of columns. The note and each field have a list for each of their names, the best first."""

    notes: list[list[int]]
    ids: list[int]
    form_ids: list[int]  # those of `ids` that no other submission has, in any export
    reviews: list[int]
    written: list[int]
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
    return HAS_NOTE * bool(_note_columns(known, template, chosen)) + fields + bool(_id_columns(known))


def check_note_columns(headers: list[list[str]], template: Template, chosen: Sequence[str], source: str) -> None:
    """`headers` are all of one file's."""
    known, listed = [_Headers(one) for one in headers], _listed([name for one in headers for name in one])
    for name in chosen:
        if not any(one.any_group(name) for one in known):
            raise InputError(f"{source} has no column {name!r}; its columns are {listed}")
    if not any(_note_columns(one, template, chosen) for one in known):
        raise InputError(f"{source} has no column 'note'; name the notes' with --column, from {listed}")


def match_columns(headers: list[str], template: Template, chosen: Sequence[str]) -> Columns:
    known = _Headers(headers)
    note = _note_columns(known, template, chosen)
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
    form_ids = [index for name in _FORM_IDS[:-1] for index in known.whole(name) if is_form_export(headers)]
    reviews = [index for name in _REVIEWS for index in known.whole(name)]
    dated = (field.key for field in template.fields if (field.key, field.type) == ("date", "date"))
    written = [*known.whole("today"), *(columns[0] for key in dated for columns in fields.get(key, ()))]
    written += [index for name in _WRITTEN for index in known.whole(name)]
    return Columns(note, _id_columns(known), form_ids, reviews, list(dict.fromkeys(written)), fields)


def _note_columns(known: _Headers, template: Template, chosen: Sequence[str]) -> list[list[int]]:
    choices = (chosen,) if chosen else (("note",), template.note_columns, ("notes",))
    # JSON Lines may spell one key in several ways.
    find = known.any_group if chosen else lambda name: known.whole(name) or known.any_group(name)
    found = (dict.fromkeys(index for name in names for index in find(name)) for names in choices)
    return [list(columns) for columns in found if columns]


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

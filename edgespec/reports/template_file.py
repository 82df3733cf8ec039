"""Reading a template from its TOML file. Each error names the place."""

import dataclasses
import difflib
import hashlib
import math
import os
import re
import tomllib
from pathlib import Path
from typing import Any, NoReturn, get_args

from edgespec.errors import InputError
from edgespec.reports.language.foreign import LANGUAGES
from edgespec.reports.template import (
    FINDINGS,
    NOT_CHECKED,
    OTHER,
    DateOrder,
    Field,
    FieldType,
    Findings,
    Section,
    Source,
    Template,
    Terms,
    Threshold,
)
from edgespec.text.files import read_text

FORMAT_VERSION = 1
DEFAULT_TEMPLATE = "pest-scouting"
MAX_TEMPLATE_CHARACTERS = 200_000
MAX_FIELDS = 40
# tomllib's time and memory grow with the square of a dotted key's length.
_KEY_OF_30_PARTS = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){30}""")
BUILT_IN = Path(__file__).parent / "templates"
_NUMERIC = ("integer", "number")
_RESERVED_KEYS = ("name", "status", "count", "unit", "percent", "threshold", "low", "bound", "out_of", "alert")


def built_in_templates() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def template_path(name: str | os.PathLike[str]) -> Path:
    if name in built_in_templates():
        return BUILT_IN / f"{name}.toml"
    if not isinstance(name, str | os.PathLike) or not os.path.exists(name):  # noqa: PTH110  (Path's own can raise)
        raise InputError(f"the template {name} is neither a file nor one of {', '.join(built_in_templates())}")
    return Path(name)


def load_template(name: str | os.PathLike[str]) -> Template:
    path = template_path(name)
    return parse_template(read_text(path), path)


def parse_template(text: str, path: Path) -> Template:
    """`path` names the template, and is not read."""
    if len(text) > MAX_TEMPLATE_CHARACTERS:
        raise InputError(f"{path} is longer than {MAX_TEMPLATE_CHARACTERS:,} characters")
    if _KEY_OF_30_PARTS.search(text):
        raise InputError(f"{path} is nested too deeply")
    try:
        content = tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None
    except ValueError as error:
        curly = (
            "; it has curly quotes, and TOML needs straight ones" if re.search("= *\\[?[\u201c\u2018]", text) else ""
        )
        raise InputError(f"{path} is not valid TOML: {error}{curly}") from None
    template = _template(_Table(content, path, ""), path.stem, hashlib.sha256(text.encode()).hexdigest()[:16])
    return dataclasses.replace(template, source=text)


class _Table:
    """Hands out checked values, and remembers which keys were asked for so that it can refuse the rest."""

    def __init__(self, content: dict[str, Any], path: Path, place: str) -> None:
        self._content, self._path, self._place = content, path, place
        self._asked: list[str] = []

    def fail(self, key: str, fault: str) -> NoReturn:
        raise InputError(f"{self._path}: {self._place}{key} {fault}")

    def _take(self, key: str, kind: Any, wanted: str, required: bool = False) -> Any:
        self._asked.append(key)
        value = self._content.get(key)
        if value is None and required:
            close = difflib.get_close_matches(key, set(self._content) - set(self._asked), 1)
            self.fail(key, f"is missing (is {close[0]} meant for it?)" if close else "is missing")
        if value is not None and (not isinstance(value, kind) or isinstance(value, bool) != (kind is bool)):
            self.fail(key, f"must be {wanted}, not {str(value)[:40]!r}")
        return value

    def text(self, key: str, default: str | None = None) -> str:
        value = self._take(key, str, "text in quotes", required=default is None)
        if value is not None and not value.strip():
            self.fail(key, "is empty")
        return str(value or default).strip() if value or default else ""

    def one_of(self, key: str, choices: tuple[str, ...], default: str | None = None) -> Any:
        if (value := self.text(key, default)) and value not in choices:
            self.fail(key, f"must be one of {', '.join(choices) or 'the keys that apply, and none do'}, not {value!r}")
        return value or None

    def number(self, key: str, required: bool = False) -> Any:
        value = self._take(key, int | float, "a number", required)
        if value is not None and not (abs(value) < 1e15 and math.isfinite(value)):
            self.fail(key, "must be a finite number")
        return value

    def switch(self, key: str) -> bool:
        return bool(self._take(key, bool, "true or false"))

    def codes(self, key: str) -> dict[str, str]:
        table = self.table(key)
        return {code: table._take(code, str, "text in quotes") for code in table.names()}

    def texts(self, key: str) -> tuple[str, ...]:
        values = self._take(key, list, 'a list such as ["a", "b"]') or []
        if not all(isinstance(value, str) and value.strip() for value in values):
            self.fail(key, "must hold only texts in quotes, none of them empty")
        return tuple(value.strip() for value in values)

    def terms(self, key: str) -> Terms:
        """A list of terms, or a table that gives each its other spellings."""
        if isinstance(self._content.get(key), list):
            return dict.fromkeys(self.texts(key), ())
        table = self.table(key)
        return {term: table.texts(term) for term in table.names()}

    def table(self, key: str) -> "_Table":
        return _Table(self._take(key, dict, "a table") or {}, self._path, f"{self._place}{key}.")

    def tables(self, key: str) -> list["_Table"]:
        values = self._take(key, list, "a list of tables") or []
        if not all(isinstance(value, dict) for value in values):
            self.fail(key, "must hold only tables")
        return [_Table(value, self._path, f"{self._place}{key}[{at}].") for at, value in enumerate(values, 1)]

    def names(self) -> list[str]:
        if not all(name.strip() for name in self._content):
            self.fail('""', "is an empty name")
        return list(self._content)

    def finish(self) -> None:
        for key in self._content:
            if key not in self._asked:
                close = difflib.get_close_matches(key, self._asked, 1)
                hint = f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(self._asked)}"
                self.fail(key, f"is unknown; {hint}")


def _template(top: _Table, name: str, digest: str) -> Template:
    if top.number("format", required=True) != FORMAT_VERSION:
        top.fail("format", f"must be {FORMAT_VERSION}; a higher number needs a newer edgespec")
    title, subject = top.text("title"), top.text("subject")
    field_tables, section_tables, glossary = top.table("fields"), top.table("sections"), top.table("glossary")
    if not 0 < len(field_tables.names()) <= MAX_FIELDS:
        top.fail("fields", f"must have from 1 to {MAX_FIELDS} entries, each a table such as [fields.date]")
    fields = tuple(_field(field_tables, key) for key in field_tables.names())
    findings = top.table(FINDINGS)
    template = Template(
        name=name,
        digest=digest,
        title=title,
        subject=subject,
        fields=fields,
        findings=_findings(findings, fields) if findings.names() else None,
        sections=tuple(_section(section_tables, key) for key in section_tables.names()),
        glossary={short: glossary.text(short) for short in glossary.names()},
        languages=_languages(top.table("languages")),
        keywords=top.texts("keywords"),
        treatments=top.texts("treatments"),
        personal=top.texts("personal"),
        date_order=top.one_of("date_order", get_args(DateOrder), ""),
        note_columns=top.texts("note_columns"),
        group_by=top.texts("group_by"),
    )
    for key in set(template.group_by) - set(field_tables.names()):
        top.fail("group_by", f"names {key!r}, which is not a field")
    top.finish()
    return template


def _languages(table: _Table) -> dict[str, Terms]:
    languages = {language: terms for language in LANGUAGES if (terms := table.terms(language))}
    table.finish()
    return languages


def _field(parent: _Table, key: str) -> Field:
    if not re.fullmatch(r"[^\W\d]\w*", key) or key in (FINDINGS, NOT_CHECKED, "report", "id", "note", "flags"):
        parent.fail(key, "can't name a field: use letters, digits and _, and no name that the output itself uses")
    table = parent.table(key)
    kind, label = table.one_of("type", get_args(FieldType)), table.text("label", key.replace("_", " ").capitalize())
    numeric = kind in _NUMERIC
    field = Field(
        key=key,
        type=kind,
        label=label,
        question=table.text("question", f"What is the {label.lower()}?"),
        cues=table.texts("cues"),
        columns=table.texts("columns"),
        units=table.texts("units") if numeric else (),
        choices=table.terms("choices") if kind in ("choice", "name") else {},
        alert_below=table.number("alert_below") if numeric else None,
        alert_above=table.number("alert_above") if numeric else None,
        alert_on=table.texts("alert_on") if kind in ("choice", "boolean") else (),
        required=table.switch("required"),
        denied=table.texts("denied") if kind == "boolean" else (),
        opposites=table.texts("opposites") if kind == "boolean" else (),
        avoid=table.texts("avoid") if kind == "date" or numeric else (),
        codes=table.codes("codes"),
    )
    table.finish()
    if kind == "choice" and not field.choices:
        table.fail("choices", "is missing")
    allowed = tuple(field.choices) if kind == "choice" else ("yes", "no")
    for value in set(field.alert_on) - set(allowed):
        table.fail("alert_on", f"must hold only {', '.join(allowed)}, not {value!r}")
    return field


def _findings(table: _Table, fields: tuple[Field, ...]) -> Findings:
    key, choices, units = table.text("key"), table.terms("choices"), table.terms("units")
    if key in _RESERVED_KEYS:
        table.fail("key", f"can't be {key!r}, which each finding has already")
    if OTHER in choices:
        table.fail("choices", f"can't hold {OTHER!r}, which stands for whatever it doesn't list")
    thresholds = []
    for entry in table.tables("thresholds"):
        item, unit = entry.one_of(key, tuple(choices)), entry.one_of("unit", tuple(units), "")
        at_least = entry.number("at_least", required=unit is not None)
        if at_least is not None and unit is None:
            entry.fail("unit", "is missing")
        thresholds.append(Threshold(item, unit, at_least))
        entry.finish()
    findings = Findings(
        label=table.text("label", "Findings"),
        key=key,
        noun=table.text("noun", key),
        choices=choices,
        others=table.texts("others"),
        other_endings=table.texts("other_endings"),
        ignore=table.texts("ignore"),
        units=units,
        share_of=table.one_of("share_of", tuple(field.key for field in fields if field.units), ""),
        thresholds=tuple(thresholds),
        question=table.text("question", ""),
        signs=table.texts("signs"),
        stages=table.texts("stages"),
    )
    table.finish()
    return findings


def _section(parent: _Table, key: str) -> Section:
    table = parent.table(key)
    title = table.text("title", key.replace("_", " ").capitalize())
    source = table.one_of("from", get_args(Source), "record")
    section = Section(key, title, table.text("text", ""), table.text("draft", ""), source)
    table.finish()
    if bool(section.text) == bool(section.instruction):
        parent.fail(
            key, "needs either `text`, which is printed as it is, or `draft`, which tells the model what to write"
        )
    return section

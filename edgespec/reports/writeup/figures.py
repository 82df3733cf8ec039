"""The sentences and charts that code works out from the records: alerts, totals, shares and trends."""

import datetime
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from edgespec.reports import wording
from edgespec.reports.document import Bar, Chart, one_line
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.terms import singular
from edgespec.reports.language.words import fold
from edgespec.reports.record import ABSENT, PRESENT
from edgespec.reports.render.summary import MAX_BARS
from edgespec.reports.template import OTHER, Field, Template
from edgespec.reports.writeup.entries import Entry
from edgespec.reports.writeup.phrases import Phrases
from edgespec.reports.writeup.result import Sentence

# A sentence lists no more places or kinds than this.
_MOST_LISTED, _MOST_PLACES = 4, 10
_MOST_TRENDS, _MOST_CHARTS = 3, 3
_LEAST_FOR_MONTHS = 12  # notes
# With fewer notes, a share says no more than its count.
LEAST_FOR_SHARES = 10


class Count(NamedTuple):
    entry: Entry
    name: str
    finding: wording.Finding
    is_sure: bool  # of its number

    @property
    def is_measured(self) -> bool:
        return self.is_sure and bool(self.finding.get("unit")) and not self.finding.get("bound")


def sentence(text: str, entries: Iterable[Entry], flag: str = "") -> Sentence:
    ids = dict(sorted({one.number: one.id for one in entries}.items()))
    return Sentence(text, list(dict.fromkeys(ids.values())), flag or None, [number - 1 for number in ids])


def notes_among(entries: Iterable[Entry]) -> int:
    return len({one.number for one in entries})


def share(part: int, whole: int) -> int:
    return int(100 * part / whole + 0.5)


class Figures:
    """A value that its report doubts is left out, unless it raises an alert: then its sentence is flagged."""

    def __init__(self, entries: Sequence[Entry], phrases: Phrases) -> None:
        self._entries, self._phrases = entries, phrases
        self.days = sorted({one.day for one in entries if one.day})
        self._by_template: dict[str, list[Entry]] = defaultdict(list)
        self._doubted: set[str] = set()  # things that may have been found more often
        self.things: dict[str, list[Count]] = defaultdict(list)
        for entry in entries:
            self._by_template[entry.template.name].append(entry)
            for name, finding, path in entry.findings() if entry.counts_things else ():
                if _is_in_doubt(entry, path):
                    self._doubted.add(name.casefold())
                else:
                    is_sure = finding.get("count") is not None and not entry.doubt(path) and path not in entry.guessed
                    self.things[name.casefold()].append(Count(entry, name, finding, is_sure))

    def day(self, day: datetime.date) -> str:
        return self._phrases.date(day, with_year=self.days[0].year != self.days[-1].year)

    def period(self) -> str:
        first, last, date = self.days[0], self.days[-1], self._phrases.date
        return date(last) if first == last else self._phrases.say("range", first=self.day(first), last=date(last))

    def place(self, entry: Entry) -> str:
        label, name = entry.place or ("", "")
        if not label or label.casefold() in name.casefold() or (" " in name and not entry.counts_things):
            return name
        label = self._phrases.term(entry.template, label.lower())
        return (
            f"{name} {label}"
            if self._phrases.language == ENGLISH and re.fullmatch(r"\D{4,}", name)
            else f"{label} {name}"
        )

    def name(self, entry: Entry) -> str:
        return self._phrases.say("note", id=one_line(str(entry.id)))

    def alerts(self, entry: Entry) -> Iterator[tuple[str, str]]:
        """Each as a clause, with any doubt about it."""
        say, template = self._phrases.say, entry.template
        for field in template.fields:
            value = entry.report.record.get(field.key)
            if wording.field_alert(field, value):
                yield self._field_alert(template, field, value), entry.doubt(field.key)
        for name, finding, path in entry.findings():
            thing, limit = self._phrases.thing(template, name), finding.get("threshold")
            if wording.finding_alert(finding) and limit is None:
                yield say("present", thing=thing), entry.doubt(path)
            elif limit is not None and template.findings:
                own = (one for one in template.findings.thresholds if one.item == name and one.at_least == limit)
                unit = next((one.unit for one in own), finding.get("unit"))
                amounts = {"amount": self._amount(template, finding), "limit": self._measure(template, limit, unit)}
                yield say("reached", thing=thing, **amounts), entry.doubt(path)

    def _field_alert(self, template: Template, field: Field, value: object) -> str:
        thing = self._phrases.term(template, field.label)
        if isinstance(value, bool | str) or not isinstance(value, int | float):
            said = self._phrases.say("no") if value is False else self._phrases.term(template, str(value))
            return thing.lower() if value is True else f"{thing}: {said}"
        is_low, unit = field.alert_below is not None and value < field.alert_below, next(iter(field.units), None)
        limit = self._measure(template, (field.alert_below if is_low else field.alert_above) or 0, unit)
        amount = self._measure(template, value, unit)
        return self._phrases.say("below" if is_low else "above", thing=thing, amount=amount, limit=limit)

    def _measure(self, template: Template, value: float, unit: str | None) -> str:
        unit = unit and self._phrases.term(
            template, unit.removesuffix("s") if value == 1 and unit != "leaves" else unit
        )
        unit = re.sub(r"^percent\b", "%", unit or "")
        return self._phrases.number(value) + (unit if unit.startswith("%") else f" {unit}").rstrip()

    def _amount(self, template: Template, finding: wording.Finding) -> str:
        say, number, count, unit = self._phrases.say, self._phrases.number, finding["count"], finding.get("unit")
        stage = finding.get("stage") or ""
        if (
            self._phrases.language == ENGLISH
            and (unit or "").startswith("per ")
            and re.fullmatch("[a-z]+(?:s|ae)", stage)
        ):
            unit = f"{stage} {unit}"
        if finding.get("out_of") is not None:
            amount = say("of", part=number(count), whole=self._measure(template, finding["out_of"], unit))
        else:
            amount = self._measure(template, count, unit)
        if finding.get("low") is not None:
            return say("range", first=number(finding["low"]), last=amount)
        return say(finding["bound"], amount=amount) if finding.get("bound") else amount

    def _where(self, entry: Entry, *, with_day: bool = True) -> str:
        at = self._phrases.say("at", place=self.place(entry) or self.name(entry))
        return at + (self._phrases.say("on", day=self.day(entry.day)) if entry.day and with_day else "")

    def since(self, entry: Entry) -> Iterator[Sentence]:
        """For each thing that raised an alert, the last word from its place, if that raises none."""
        phrases, place = self._phrases, self.place(entry).casefold()
        visits = [one for one in self._entries if place and one.day and self.place(one).casefold() == place]
        later = [one for one in visits if entry.day and str(one.day) > str(entry.day)]
        for name, finding, _ in (one for one in entry.findings() if wording.finding_alert(one[1])):
            seen = [
                (one, own, path)
                for one in later
                for status in (ABSENT, PRESENT)
                for other, own, path in one.findings(status)
                if other == name
            ]
            if not seen or any(wording.finding_alert(own) for _, own, _ in seen):
                continue
            last, own, path = seen[-1]
            values = {"thing": phrases.thing(entry.template, name), "day": self.day(last.day or self.days[0])}
            if own["status"] == ABSENT and not last.doubt(path):
                yield sentence(phrases.sentence("since_absent", **values), [last])
            elif own.get("count") is not None and own.get("unit") == finding.get("unit") and not last.doubt(path):
                yield sentence(phrases.sentence("since", amount=self._amount(last.template, own), **values), [last])

    def counted(self, names: Sequence[str], most: int) -> Iterator[list[Sentence]]:
        """A few sentences for each of the first things, and one for all the rest."""
        phrases, whole = self._phrases, notes_among(self._entries)
        own = [name for name in names[:most] if self.things[name][1:] or len(names) <= most]
        for name in own:
            counts = self.things[name]
            found, thing = [one.entry for one in counts], phrases.thing(counts[0].entry.template, counts[0].name)
            n, trends = notes_among(found), list(self._trends(counts))
            amount = phrases.say("at least", amount=n) if name in self._doubted else n
            part = phrases.say("percent", share=share(n, whole)) if whole >= LEAST_FOR_SHARES else ""
            values = {"thing": thing, "amount": amount, "whole": whole, "share": part}
            places = list(dict.fromkeys(self.place(one) for one in found if one.place))
            if not counts[1:] and wording.finding_alert(counts[0].finding):
                continue  # its alert has said it all
            if not counts[1:]:
                key = "one_count" if counts[0].is_sure else "one_place"
                yield [sentence(phrases.sentence(key, thing=thing, items=self._sighting(counts[0])), found)]
            elif len(counts) <= _MOST_LISTED and not trends:
                items = phrases.listed([self._sighting(one) for one in counts])
                yield [sentence(phrases.sentence("found_at", n, items=items, **values), found)]
            else:
                key = "found_in" if 0 < len(places) <= _MOST_PLACES else "found"
                text = phrases.sentence(key, n, items=phrases.listed(places or [""]), **values)
                yield [sentence(text, found), *self._highest(counts, trends), *trends]
        if rest := [count for name in names if name not in own for count in self.things[name]]:
            yield [sentence(phrases.sentence("once", items=self._others(rest)), (one.entry for one in rest))]

    def _sighting(self, count: Count) -> str:
        amount = self._amount(count.entry.template, count.finding) if count.is_sure else ""
        return f"{amount}{self._where(count.entry)}".strip()

    def _others(self, counts: list[Count]) -> str:
        items = []
        for _, group in itertools.groupby(counts, key=lambda one: one.name.casefold()):
            first, *others = group
            places = dict.fromkeys(self.place(one.entry) or self.name(one.entry) for one in (first, *others))
            many = self._phrases.say("notes", notes_among(one.entry for one in (first, *others)))
            detail = ", ".join(places) if len(places) <= _MOST_LISTED else many
            items.append(f"{self._phrases.thing(first.entry.template, first.name)} ({detail})")
        return self._phrases.listed(items)

    def _highest(self, counts: list[Count], trends: list[Sentence]) -> Iterator[Sentence]:
        """In the commonest unit, as others can't be compared with it. A trend may have told it already."""
        alike = _commonest_unit(counts)
        if alike[1:]:
            top = max(alike, key=lambda one: one.finding["count"])
            if any(top.entry.number - 1 in one.positions for one in trends):
                return
            key = (
                "highest" if len(alike) == sum(one.finding.get("count") is not None for one in counts) else "highest_of"
            )
            amount = self._amount(top.entry.template, top.finding)
            text = self._phrases.sentence(key, amount=amount, where=self._where(top.entry), unit=self._unit(top))
            yield sentence(text, (one.entry for one in alike))

    def _unit(self, count: Count) -> str:
        return self._phrases.term(count.entry.template, count.finding["unit"]).replace("percent", "%")

    def absent(self) -> Iterator[Sentence]:
        seen = {name.casefold() for one in self._entries for name, _, _ in one.findings()}
        absent = [
            (entry, self._phrases.thing(entry.template, name))
            for entry in self._entries
            for name, _, path in entry.findings(ABSENT)
            if entry.counts_things and name.casefold() not in seen and not entry.doubt(path)
        ]
        if absent:
            items = self._phrases.listed(list(dict.fromkeys(name for _, name in absent)))
            yield sentence(self._phrases.sentence("absent", items=items), (entry for entry, _ in absent))

    def unchecked(self) -> Iterator[Sentence]:
        skipped = [
            (one, name) for one in self._entries if one.counts_things for name in wording.unchecked_of(one.report)
        ]
        if skipped and len(skipped) <= _MOST_PLACES:
            items = [self._phrases.thing(one.template, one_line(name)) + self._where(one) for one, name in skipped]
            yield sentence(
                self._phrases.sentence("unchecked", items=self._phrases.listed(items)), (one for one, _ in skipped)
            )

    def _trends(self, found: list[Count]) -> Iterator[Sentence]:
        """Only of one thing in one place and unit, from its first count to its last. The largest changes come first."""
        series: dict[tuple[str, ...], list[Count]] = defaultdict(list)
        for one in (one for one in found if one.is_measured and one.entry.day and one.entry.place):
            stage = singular(fold(one.finding.get("stage") or ""))
            series[self.place(one.entry).casefold(), one.finding["unit"], stage, str(one.finding.get("out_of"))].append(
                one
            )
        ordered = (sorted(counts, key=lambda one: str(one.entry.day)) for counts in series.values())
        ends = [(counts[0], counts[-1]) for counts in ordered if counts[0].entry.day != counts[-1].entry.day]
        ends.sort(key=lambda pair: -abs(_change(*pair)) / (pair[0].finding["count"] + pair[1].finding["count"] or 1))
        for first, last in ends[:_MOST_TRENDS]:
            template, say = first.entry.template, self._phrases.say
            before, after = (
                self._amount(template, one.finding) + say("on", day=self.day(one.entry.day or self.days[0]))
                for one in (first, last)
            )
            key = "rose" if _change(first, last) > 0 else "fell" if _change(first, last) else "held"
            where = self._where(first.entry, with_day=False)
            text = self._phrases.sentence(key, where=where, before=before, after=after)
            yield sentence(text, (first.entry, last.entry))

    def tallies(self) -> Iterator[Sentence]:
        """Of described findings and of fields. A note may say the same in other words, so these are "at least"."""
        for entries in self._by_template.values():
            template = entries[0].template
            if template.findings and not template.findings.units:
                kinds = [
                    (name, entry)
                    for entry in entries
                    for name, finding, path in entry.findings()
                    if finding.get(template.findings.key) != OTHER and not _is_in_doubt(entry, path)
                ]
                yield from self._tally("tally", template, template.findings.label, kinds)
            for field in template.fields if not entries[0].counts_things else ():
                yield from self._field(template, field, [one for one in entries if not one.doubt(field.key)])

    def _field(self, template: Template, field: Field, entries: list[Entry]) -> Iterator[Sentence]:
        held = [(value, one) for one in entries if (value := one.report.record.get(field.key)) is not None]
        phrases, whole = self._phrases, notes_among(self._entries)
        if field.type == "choice" or (field.type == "name" and field.choices):
            yield from self._tally("field_tally", template, field.label, [(str(value), one) for value, one in held])
        elif field.type == "boolean" and not field.alert_on and not field.denied:
            if (n := notes_among(marked := [one for value, one in held if value])) > 1:
                label = phrases.term(template, field.label)
                yield sentence(
                    phrases.sentence("field_count", n, label=label, whole=whole, share=share(n, whole)), marked
                )
        elif (
            field.type == "integer"
            and not field.alert_above
            and not field.alert_below
            and (n := notes_among(one for _, one in held)) > 1
        ):
            total = phrases.number(sum(value for value, _ in held))
            values = {"label": phrases.term(template, field.label), "amount": total, "notes": phrases.say("notes", n)}
            yield sentence(phrases.sentence("field_total", **values), (one for _, one in held))

    def _tally(self, key: str, template: Template, label: str, kinds: list[tuple[str, Entry]]) -> Iterator[Sentence]:
        groups: dict[str, list[Entry]] = defaultdict(list)
        for name, entry in kinds:
            groups[one_line(name).lower()].append(entry)
        ranked = sorted(groups, key=lambda name: (-notes_among(groups[name]), name))[:_MOST_LISTED]
        if ranked := [name for name in ranked if notes_among(groups[name]) > 1]:
            phrases = self._phrases
            items = [
                f"{phrases.term(template, name)} ({phrases.say('at least', amount=amount)})"
                for name in ranked
                for n in [notes_among(groups[name])]
                for amount in [phrases.say("notes", n) if name == ranked[0] else n]
            ]
            label = phrases.term(template, label)
            text = phrases.sentence(
                key, label=label if phrases.language == "de" else label.lower(), items=phrases.listed(items)
            )
            yield sentence(text, (entry for name in ranked for entry in groups[name]))

    def busiest(self) -> Iterator[Sentence]:
        months: dict[datetime.date, list[Entry]] = defaultdict(list)
        for entry in self._entries:
            if entry.day and not entry.counts_things:  # a scout's visits say nothing of the pests
                months[entry.day.replace(day=1)].append(entry)
        ranked = sorted(months, key=lambda month: -notes_among(months[month]))
        if (
            ranked[2:]
            and len(self._entries) >= _LEAST_FOR_MONTHS
            and (n := notes_among(months[ranked[0]])) > max(notes_among(months[ranked[1]]), 2)
        ):
            yield sentence(
                self._phrases.sentence("busiest", n, month=self._phrases.month(ranked[0])), months[ranked[0]]
            )

    def charts(self, names: Sequence[str]) -> list[Chart]:
        """The notes in each period, and then the first things' counts."""
        if not self.days[1:]:
            return []
        period_of = next(way for way in _PERIODS if len(_periods(self.days, way)) <= MAX_BARS or way is _PERIODS[-1])
        sizes = Counter(period_of(day) for _, day in {(one.number, one.day) for one in self._entries} if day)
        bars = [Bar(label, sizes[label], str(sizes[label])) for label in _periods(self.days, period_of)[-MAX_BARS:]]
        dated = ([one for one in self.things[name] if one.entry.day] for name in names)
        series = (counts for counts in map(_commonest_unit, dated) if len({one.entry.day for one in counts}) > 1)
        return [Chart(self._phrases.say("chart"), bars), *map(self._chart, itertools.islice(series, _MOST_CHARTS))]

    def _chart(self, counts: list[Count]) -> Chart:
        bars = []
        for one in sorted(counts, key=lambda one: str(one.entry.day))[-MAX_BARS:]:
            label, count = ", ".join(filter(None, [self.place(one.entry), str(one.entry.day)])), one.finding["count"]
            bars.append(
                Bar(
                    wording.capitalized(label),
                    count,
                    self._phrases.number(count),
                    bool(wording.finding_alert(one.finding)),
                )
            )
        thing = self._phrases.thing(counts[0].entry.template, counts[0].name)
        return Chart(f"{wording.capitalized(thing)} ({self._unit(counts[0])})", bars)


_PERIODS: tuple[Callable[[datetime.date], str], ...] = (
    str,
    lambda day: f"{day - datetime.timedelta(day.weekday())} +6",
    lambda day: f"{day:%Y-%m}",
    lambda day: str(day.year),
)


def _periods(days: list[datetime.date], period_of: Callable[[datetime.date], str]) -> list[str]:
    """With those in which nothing was noted."""
    every = (days[0] + datetime.timedelta(step) for step in range((days[-1] - days[0]).days + 1))
    return list(dict.fromkeys(map(period_of, every)))


def _is_in_doubt(entry: Entry, path: str) -> bool:
    """Whether the thing was found at all."""
    own = (path, f"{path}.status", f"{path}.{entry.template.findings and entry.template.findings.key}")
    return any(flag.field in own for flag in entry.report.flags)


def _commonest_unit(counts: list[Count]) -> list[Count]:
    units = Counter(one.finding["unit"] for one in counts if one.is_measured)
    return [one for one in counts if one.is_measured and one.finding["unit"] == units.most_common(1)[0][0]]


def _change(first: Count, last: Count) -> float:
    return float(last.finding["count"] - first.finding["count"])

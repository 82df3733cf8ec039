"""What a write-up says, and in which order."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from edgespec.reports import wording
from edgespec.reports.language import english
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.terms import stem
from edgespec.reports.language.words import Words
from edgespec.reports.writeup.entries import Entry
from edgespec.reports.writeup.figures import LEAST_FOR_SHARES, Figures, notes_among, sentence, share
from edgespec.reports.writeup.phrases import Phrases, tables
from edgespec.reports.writeup.prompt import DONE, NEITHER, OPEN
from edgespec.reports.writeup.reading import Marker
from edgespec.reports.writeup.request import Request
from edgespec.reports.writeup.result import BULLET, Sentence, WriteUp
from edgespec.reports.writeup.retelling import Reteller, Retelling
from edgespec.system.progress import Progress

# How many notes are retold in a section that needn't have them all, and how many things get their own sentence.
_MOST_TOLD = {"short": 3, "usual": 10, "full": 10**9}
_MOST_THINGS = {"short": 3, "usual": 8, "full": 10**9}
_STATES = {"open": OPEN, "done": DONE, "events": NEITHER, "others": NEITHER}
_ORDER = {
    "handover": ("alerts", "open", "done", "events", "others", "findings"),
    "email": ("alerts", "open", "findings", "events", "done", "others"),
    "summary": ("alerts", "findings", "events", "open", "done", "others"),
}


@dataclass
class Section:
    key: str
    items: list[list[Sentence]] = field(default_factory=list)
    after: list[Sentence] = field(default_factory=list)


class Outline:
    def __init__(self, request: Request, entries: Sequence[Entry], reteller: Reteller, mark: Marker) -> None:
        """`entries` are in order of time."""
        self._request, self._entries, self._reteller, self._mark = request, entries, reteller, mark
        self._phrases = Phrases(request.language, reteller.term)
        self._figures, self._whole = Figures(entries, self._phrases), notes_among(entries)
        self._focus = {
            stem(key) for key in Words(request.focus).keys if key.isalnum() and key not in english.COMMON_WORDS
        }
        # An alert's own note is retold with it, but counted things' jobs apart from them.
        rest = [one for one in entries if not _is_told_as_alert(one)]
        followers = {later for one in entries for later in one.later}
        self._groups = {
            "alerts": [one for one in entries if one.is_alert],
            "open": [one for one in rest if one.has(OPEN) and not one.is_closed],
            "done": [one for one in rest if one.is_closed or (one.has(DONE) and one not in followers)],
            "events": [one for one in rest if one.has(NEITHER) and one.template.personal],
            "others": [one for one in rest if one.has(NEITHER) and not one.template.personal],
        }

    def write(self, progress: Progress) -> WriteUp:
        told = {key: self._chosen(key) for key in self._groups}
        sections, total, done = {key: Section(key) for key in told}, sum(map(len, told.values())), 0
        progress("writing", 0, total)
        for key, group in told.items():
            for entry in group:
                sections[key].items.append(self._alert(entry) if key == "alerts" else self._story(entry, key))
                progress("writing", done := done + 1, total)
            if left := [entry for entry in self._groups[key] if entry not in group]:
                sections[key].after = self._said([sentence(self._phrases.sentence("more", notes_among(left)), left)])
        sections["findings"] = self._findings()
        return self._laid_out([sections[key] for key in _ORDER[self._request.form]])

    def _is_asked_about(self, entry: Entry) -> int:
        """How many of the words that the instruction dwells on it has."""
        words = Words(" ".join([entry.text, *(entry.place or ()), *(name for name, _, _ in entry.findings())]))
        return len(self._focus & set(map(stem, words.keys)))

    def _chosen(self, key: str) -> list[Entry]:
        """Those that must be told or are asked about, then the fullest records, one of each kind of finding in turn."""
        group, request = self._groups[key], self._request
        if key in ("alerts", "open"):
            return group
        needed = {
            one
            for one in group
            if one.is_closed or any(own.is_needed for own in one.passages if own.state == _STATES[key])
        }
        asked = {one: self._is_asked_about(one) for one in group}
        if request.is_narrow and (best := max(map(self._is_asked_about, self._entries))):
            group = [one for one in group if one in needed or asked[one] == best]
        most = _MOST_TOLD[request.length] * (2 if request.form == "handover" else 1)
        if len(group) <= most + 2:
            return group
        seen, ranks = Counter[frozenset[str]](), dict[Entry, tuple[int, ...]]()
        for entry in sorted(group, key=lambda one: (-_weight(one), -one.number)):
            seen[kind := _kinds(entry)] += 1
            ranks[entry] = entry not in needed, -asked[entry], not _weight(entry), seen[kind], len(ranks)
        kept = needed.union(sorted(ranks, key=ranks.__getitem__)[:most])
        return [one for one in group if one in kept]

    def _retold(self, entry: Entry, *states: str) -> list[Sentence]:
        reteller = self._reteller
        said = (
            reteller.translate(one.text) if one.is_worded else reteller.retell(one.text, entry.template, one.state)
            for one in entry.passages
            if one.state in states
        )
        return [sentence(text, [entry], one.flag or "") for one in said for text in _split(one)]

    def _story(self, entry: Entry, key: str) -> list[Sentence]:
        if key == "open" or (key == "done" and entry.is_closed):
            return self._led(entry, self._retold(entry, OPEN, *[DONE] * entry.is_closed)) + self._later(entry)
        return self._led(entry, self._retold(entry, _STATES[key]))

    def _later(self, entry: Entry) -> list[Sentence]:
        said = []
        for later in entry.later:
            lead = self._figures.day(later.day) if later.day else self._word("later")
            told = self._retold(later, DONE)
            said += told if self._is_dated(later, told) else _after(lead, told)
        return said

    def _is_dated(self, entry: Entry, sentences: list[Sentence]) -> bool:
        dates = self._mark(sentences[0].text, entry.template).dates if entry.day and sentences else ()
        return any(entry.day in (one.date, one.swapped) for one in dates)

    def _led(self, entry: Entry, sentences: list[Sentence]) -> list[Sentence]:
        """After where and when it was, unless it says so itself."""
        figures, first = self._figures, sentences[0].text if sentences else ""
        place = figures.place(entry)
        is_placed = re.search(rf"(?<!\w){re.escape(place)}(?!\w)", first, re.IGNORECASE) and re.search(r"\d", place)
        day = figures.day(entry.day) if entry.day and not self._is_dated(entry, sentences) else ""
        return _after(", ".join(filter(None, ["" if is_placed else place, day])), sentences)

    def _alert(self, entry: Entry) -> list[Sentence]:
        alerts = list(self._figures.alerts(entry))
        doubt = next((f"the report doubts this: {doubt}" for _, doubt in alerts if doubt), "")
        text = f"{wording.capitalized('; '.join(clause for clause, _ in alerts))}."
        said = self._said([sentence(text, [entry], doubt), *self._figures.since(entry)] if alerts else [])
        if not _is_told_as_alert(entry):
            return self._led(entry, said)
        return self._led(entry, said + self._retold(entry, OPEN, DONE, NEITHER)) + self._later(entry)

    def _names(self) -> list[str]:
        """Of the counted things: first those that the instruction names, then those with alerts, then the commonest."""
        things = self._figures.things
        templates = {one.template.digest: one.template for one in self._entries if one.counts_things}.values()
        found = (found for one in templates for found in self._mark(self._request.focus, one).mentions)
        asked = {name for one in found for name in (*one.meanings, one.spelling.casefold())}

        def rank(name: str) -> tuple[object, ...]:
            is_alert = any(wording.finding_alert(one.finding) for one in things[name])
            return name not in asked, not is_alert, -notes_among(one.entry for one in things[name]), name

        is_narrow = self._request.is_narrow and asked
        return [name for name in sorted(things, key=rank) if name in asked or not is_narrow]

    def _findings(self) -> Section:
        figures, request, names = self._figures, self._request, self._names()
        items = [*figures.counted(names, _MOST_THINGS[request.length]), *([one] for one in figures.tallies())]
        if request.length != "short" and not request.is_narrow:
            items += [[one] for one in (*figures.absent(), *figures.unchecked(), *figures.busiest())]
        return Section("findings", list(map(self._said, items)))

    def _opening(self) -> list[Sentence]:
        """It counts what the write-up lists, so that the reader can tell where each figure comes from."""
        phrases, entries, figures = self._phrases, self._entries, self._figures
        is_whole = all(one.day for one in entries)
        period = phrases.say("period" if is_whole else "part_period", days=figures.period()) if figures.days else ""
        scope = phrases.sentence(f"scope_{self._request.form}", notes=phrases.say("notes", self._whole), period=period)
        said, clauses, cited = [sentence(scope, entries)], [], list[Entry]()
        for key in ("alerts", "open", "done"):
            if (n := notes_among(self._groups[key])) and self._whole > 1:
                is_share = self._request.form == "summary" and self._whole >= max(LEAST_FOR_SHARES, n + 1)
                part = phrases.say("share", share=share(n, self._whole)) if is_share else ""
                clauses.append(phrases.say(f"{key}_count", n, share=part))
                cited += self._groups[key]
        if clauses:
            said.append(sentence(phrases.sentence("listed", items=phrases.listed(clauses)), cited))
        return self._said(said)

    def _said(self, sentences: list[Sentence]) -> list[Sentence]:
        """Code's own sentences, which the model translates if there are no phrases for the language."""
        if self._request.language in tables():
            return sentences
        said = ((one, self._reteller.translate(one.text)) for one in sentences)
        return [dataclasses.replace(one, text=new.text, flag=one.flag or new.flag) for one, new in said]

    def _word(self, key: str, **values: object) -> str:
        text = self._phrases.say(key, 0, **values)
        return text if self._request.language in tables() else self._reteller.term(text)

    def _title(self) -> str:
        phrases, request = self._phrases, self._request
        counts = {"alerts": self._groups["alerts"], "opened": self._groups["open"]}
        headline = ", ".join(phrases.say(key, notes_among(group)) for key, group in counts.items() if group)
        name = phrases.say(request.form)
        is_dated = 2 * sum(bool(one.day) for one in self._entries) > len(self._entries)
        if request.topic and request.language == ENGLISH:
            name = wording.capitalized(f"{request.topic} {name.lower()}")
        title = ", ".join(filter(None, [name, self._figures.period() if is_dated else ""]))
        title += f" ({headline})" * bool(headline)
        title = phrases.say("subject", title=title) if request.form == "email" else title
        return title if self._request.language in tables() else self._reteller.term(title)

    def _laid_out(self, sections: list[Section]) -> WriteUp:
        request, sentences, headings = self._request, list[Sentence](), list[str]()
        by_position = {one.number - 1: one for one in self._entries}

        def run(said: list[Sentence]) -> str:
            sentences.extend(said)
            return " ".join(one.text + one.mark for one in said)

        def item(said: list[Sentence], key: str) -> str:
            """Where no place names it, its id does."""
            cited = dict.fromkeys(by_position[at] for one in said for at in one.positions)
            is_nameless = key != "findings" and not next(iter(cited)).place
            return run(said) + f" ({', '.join(map(self._figures.name, cited))})" * is_nameless

        paragraphs = [self._title()]
        if request.form == "email" or (request.recipient and request.form == "handover"):
            paragraphs.append(
                self._word("greeting_to", name=request.recipient) if request.recipient else self._word("greeting")
            )
        paragraphs.append(run(self._opening()))
        for section in (one for one in sections if one.items or one.after):
            headings.append(self._word(f"{section.key}_heading"))
            items = [item(one, section.key) for one in section.items if one]
            lines = [" ".join(items)] if request.is_prose else [BULLET + one for one in items]
            paragraphs.append("\n".join(filter(None, [headings[-1], *lines, run(section.after)])))
        messages = (self._reteller.message(words) for words in request.messages)
        paragraphs.append(run([Sentence(one.text, [], one.flag) for one in messages]))
        if request.form == "email" or request.sender:
            paragraphs.append(f"{self._word('closing')}\n{request.sender}".strip())
        text = "\n\n".join(filter(None, paragraphs))
        return WriteUp(text, sentences, headings, self._figures.charts(self._names()), self._word("sources_heading"))


def _is_told_as_alert(entry: Entry) -> bool:
    return entry.is_urgent or (entry.is_alert and not entry.counts_things)


def _after(lead: str, sentences: list[Sentence]) -> list[Sentence]:
    if not lead or not sentences:
        return sentences
    first = dataclasses.replace(sentences[0], text=f"{wording.capitalized(lead)}: {sentences[0].text}")
    return [first, *sentences[1:]]


def _kinds(entry: Entry) -> frozenset[str]:
    """Of its findings, those that the template lists."""
    return frozenset(name for name, _, _ in entry.findings() if name in getattr(entry.template.findings, "choices", ()))


def _weight(entry: Entry) -> int:
    return sum(value is True for value in entry.report.record.values()) + len(_kinds(entry))


def _split(retelling: Retelling) -> Iterator[str]:
    """A quote stays whole."""
    if retelling.flag:
        yield retelling.text
        return
    words, start = Words(retelling.text), 0
    for index, word in enumerate(words.all[1:], 1):
        if (
            words.key(index - 1) in ".!?"
            and words.sentence(index).start == index
            and word.text[0].isupper()
            and not word.attached
        ):
            yield retelling.text[start : word.offset].strip()
            start = word.offset
    yield retelling.text[start:]

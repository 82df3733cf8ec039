"""What a write-up says, and in which order."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from edgespec.reports import wording
from edgespec.reports.language import english
from edgespec.reports.language.terms import stem
from edgespec.reports.language.words import Words
from edgespec.reports.writeup.entries import Entry, Passage
from edgespec.reports.writeup.figures import Figures, notes_among, sentence, share
from edgespec.reports.writeup.phrases import Phrases, tables
from edgespec.reports.writeup.prompt import DONE, NEITHER, OPEN
from edgespec.reports.writeup.reading import Marker
from edgespec.reports.writeup.request import Request
from edgespec.reports.writeup.result import BULLET, Sentence, WriteUp
from edgespec.reports.writeup.retelling import Reteller, Retelling
from edgespec.system.progress import Progress

# How many notes are retold in a section that needn't have them all, and how many things get their own sentence.
_MOST_TOLD = {"short": 2, "usual": 6, "full": 10**9}
_MOST_THINGS = {"short": 3, "usual": 8, "full": 10**9}
_ORDER = {
    "handover": ("alerts", "open", "done", "events", "others", "findings"),
    "email": ("alerts", "open", "findings", "events", "done", "others"),
    "summary": ("alerts", "findings", "events", "open", "done", "others"),
}
_FOCUS = re.compile(
    r"\b(?:focus\w*|concentrat\w*|especially|highlight\w*|mainly|only|about|on|of)\b(.*)", re.IGNORECASE
)


@dataclass
class Section:
    key: str
    prose: list[Sentence] = field(default_factory=list)
    items: list[list[Sentence]] = field(default_factory=list)
    after: list[Sentence] = field(default_factory=list)


class Outline:
    def __init__(self, request: Request, entries: Sequence[Entry], reteller: Reteller, mark: Marker) -> None:
        self._request, self._reteller, self._mark = request, reteller, mark
        self._entries = sorted(entries, key=lambda one: (one.day is None, str(one.day), one.number))
        self._phrases = Phrases(request.language, reteller.term)
        self._figures, self._whole = Figures(self._entries, self._phrases), notes_among(entries)
        asked = _FOCUS.search(request.rest)
        keys = Words(asked[1] if asked else "").keys
        self._focus = {stem(key) for key in keys if key.isalnum() and key not in english.COMMON_WORDS}

    def write(self, progress: Progress) -> WriteUp:
        alerts = [one for one in self._entries if one.is_alert]
        # An alert's own note is retold with it, and counted things' jobs apart from them.
        rest = [one for one in self._entries if not one.is_alert or (one.counts_things and not one.is_urgent)]
        groups = {
            "open": [(one, OPEN) for one in rest if one.has(OPEN)],
            "done": [(one, DONE) for one in rest if one.has(DONE)],
            "events": [(one, NEITHER) for one in rest if one.has(NEITHER) and one.template.personal],
            "others": [(one, NEITHER) for one in rest if one.has(NEITHER) and not one.template.personal],
        }
        told = {key: self._chosen(group) if key != "open" else group for key, group in groups.items()}
        total, sections = len(alerts) + sum(map(len, told.values())), {key: Section(key) for key in ("alerts", *groups)}

        def add(key: str, item: list[Sentence]) -> None:
            sections[key].items.append(item)
            progress("writing", sum(len(one.items) for one in sections.values()), total)

        progress("writing", 0, total)
        for entry in alerts:
            add("alerts", self._alert(entry))
        for key, group in told.items():
            for entry, state in group:
                add(key, self._led(entry, self._retold(entry, [one for one in entry.passages if one.state == state])))
            shown = {entry.number for entry, _ in group}
            if left := [entry for entry, _ in groups[key] if entry.number not in shown]:
                sections[key].after = self._said([sentence(self._phrases.sentence("more", notes_among(left)), left)])
        sections["findings"] = self._findings()
        return self._laid_out([sections[key] for key in _ORDER[self._request.form]])

    def _chosen(self, group: list[tuple[Entry, str]]) -> list[tuple[Entry, str]]:
        """Those that the instruction asks about, then one of each kind of finding, the fullest records first."""
        most = _MOST_TOLD[self._request.length] * (2 if self._request.form == "handover" else 1)
        if len(group) <= most + 1:
            return group
        seen: dict[tuple[str, ...], int] = {}
        ranks: dict[int, tuple[int, int, int]] = {}
        for at in sorted(range(len(group)), key=lambda at: (-_weight(group[at][0]), -at)):
            kind = tuple(sorted({name for name, _, _ in group[at][0].findings()}))
            seen[kind] = seen.get(kind, 0) + 1
            ranks[at] = -len(self._focus & set(map(stem, Words(group[at][0].report.note).keys))), seen[kind], len(ranks)
        return [group[at] for at in sorted(sorted(ranks, key=ranks.__getitem__)[:most])]

    def _retold(self, entry: Entry, passages: list[Passage]) -> list[Sentence]:
        said = (self._reteller.retell(one.text, entry.template, is_open=one.state == OPEN) for one in passages)
        return [sentence(text, [entry], one.flag or "") for one in said for text in _split(one)]

    def _led(self, entry: Entry, sentences: list[Sentence], *marks: str) -> list[Sentence]:
        """After where and when it was."""
        lead = wording.capitalized(", ".join(filter(None, [self._figures.lead(entry), *marks])))
        if not lead or not sentences:
            return sentences
        return [dataclasses.replace(sentences[0], text=f"{lead}: {sentences[0].text}"), *sentences[1:]]

    def _alert(self, entry: Entry) -> list[Sentence]:
        clauses, flags = [], []
        for clause, doubt in self._figures.alerts(entry):
            clauses.append(clause)
            flags += [doubt] if doubt else []
        flag = flags and f"the report doubts this: {flags[0]}"
        said = self._said(
            [sentence(f"{wording.capitalized('; '.join(clauses))}.", [entry], flag or "")] if clauses else []
        )
        is_retold = entry.is_urgent or not entry.counts_things
        return self._led(entry, said + self._retold(entry, entry.passages if is_retold else []))

    def _names(self) -> list[str]:
        """Of the counted things: first those that the instruction names, then those with alerts, then the commonest."""
        things = self._figures.things
        templates = {one.template.digest: one.template for one in self._entries if one.counts_things}.values()
        asked = {
            name
            for one in templates
            for found in self._mark(self._request.rest, one).mentions
            for name in found.meanings
        }

        def rank(name: str) -> tuple[object, ...]:
            is_alert = any(wording.finding_alert(one.finding) for one in things[name])
            return name not in asked, -notes_among(one.entry for one in things[name]), not is_alert, name

        return sorted(things, key=rank)

    def _findings(self) -> Section:
        figures, most = self._figures, _MOST_THINGS[self._request.length]
        prose = [*figures.trends(), *figures.counted(self._names(), most), *figures.absent(), *figures.tallies()]
        prose = self._said(prose + [*figures.busiest()] * (self._request.length != "short"))
        return (
            Section("findings", items=[[one] for one in prose]) if self._request.bullets else Section("findings", prose)
        )

    def _opening(self) -> list[Sentence]:
        phrases, entries, figures = self._phrases, self._entries, self._figures
        is_whole = all(one.day for one in entries)
        period = phrases.say("period" if is_whole else "part_period", days=figures.period()) if figures.days else ""
        scope = phrases.sentence(f"scope_{self._request.form}", notes=phrases.say("notes", self._whole), period=period)
        said, clauses, cited = [sentence(scope, entries)], [], list[Entry]()
        opened = {one.number for one in entries if one.has(OPEN)}
        for key, group in (
            ("alerted", [one for one in entries if one.is_alert]),
            ("standing", [one for one in entries if one.has(OPEN)]),
            (
                "finished",
                [one for one in entries if one.has(DONE) and one.number not in opened and not one.counts_things],
            ),
        ):
            if (n := notes_among(group)) and self._whole > 1:
                clauses.append(phrases.say(key, n, share=share(n, self._whole)))
                cited += group
        return self._said(
            [*said, sentence(phrases.sentence("of_these", items=phrases.listed(clauses)), cited)] if clauses else said
        )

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
        phrases, entries = self._phrases, self._entries
        counts = {
            "alerts": [one for one in entries if one.is_alert],
            "opened": [one for one in entries if one.has(OPEN)],
        }
        headline = ", ".join(phrases.say(key, notes_among(group)) for key, group in counts.items() if group)
        title = ", ".join(
            filter(None, [phrases.say(self._request.form), self._figures.period() if self._figures.days else ""])
        )
        title += f" ({headline})" * bool(headline)
        title = phrases.say("subject", title=title) if self._request.form == "email" else title
        return title if self._request.language in tables() else self._reteller.term(title)

    def _laid_out(self, sections: list[Section]) -> WriteUp:
        request, sentences, headings = self._request, list[Sentence](), list[str]()
        by_position = {one.number - 1: one for one in self._entries}

        def run(said: list[Sentence]) -> str:
            sentences.extend(said)
            return " ".join(one.text + one.mark for one in said)

        def item(said: list[Sentence], key: str) -> str:
            """Where no place names it, its id does."""
            is_nameless = key != "findings" and not by_position[said[0].positions[0]].place
            return BULLET + run(said) + f" [{' '.join(str(said[0].sources[0]).split())}]" * is_nameless

        paragraphs = [self._title()]
        if request.form == "email" or (request.recipient and request.form == "handover"):
            paragraphs.append(
                self._word("greeting_to", name=request.recipient) if request.recipient else self._word("greeting")
            )
        paragraphs.append(run(self._opening()))
        for section in (one for one in sections if one.prose or one.items):
            headings.append(self._word(f"{section.key}_heading"))
            lines = [run(section.prose), *(item(one, section.key) for one in section.items if one), run(section.after)]
            paragraphs.append("\n".join(filter(None, [headings[-1], *lines])))
        messages = (self._reteller.message(words) for words in request.messages)
        paragraphs.append(run([Sentence(one.text, [], one.flag) for one in messages]))
        if request.form == "email" or request.sender:
            paragraphs.append(f"{self._word('closing')}\n{request.sender}".strip())
        text = "\n\n".join(filter(None, paragraphs))
        return WriteUp(text, sentences, headings, self._figures.charts(self._names()), self._word("sources_heading"))


def _weight(entry: Entry) -> int:
    return sum(value is True for value in entry.report.record.values()) + len([*entry.findings()])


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

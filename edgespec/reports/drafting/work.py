"""Whether a text's own words say that a job is done, or still to do."""

import functools
import re
from dataclasses import dataclass

from edgespec.reports.extraction.lexicon import Lexicon
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.polarity import polarity
from edgespec.reports.language import english
from edgespec.reports.language.terms import stem
from edgespec.reports.language.words import Span, Words
from edgespec.reports.record import PRESENT
from edgespec.reports.template import Template
from edgespec.reports.template_file import load_template

_JOINTS = frozenset([",", "(", ")", ":", "but", "so", "then", "because", "although", "however", "while", "which"])
_BEFORE_NO_ORDER = frozenset([">", ".", "-", ":", ";", "\n", ""])
_ORDERS = english.ORDERS | {
    "fix",
    "inspect",
    "order",
    "call",
    "ask",
    "tell",
    "buy",
    "return",
    "send",
    "remove",
    "check",
    "recheck",
}
_MALFUNCTION = re.compile(
    r"\b(?:wont|doesnt|(?:will|would|does) not|not \w+ing|stopped working|faults?|sticking|is down|blown|burnt out|"
    r"unserviceable|out of (?:order|service|action)|intermittent\w*|cuts out|flicker\w+|no (?:power|water|signal))\b"
)
_UNDONE_REACH = 4  # words


@dataclass(frozen=True)
class Work:
    """Each is a list of clauses."""

    pending: list[Span]  # these ask for something, and nothing later says that it was done
    done: list[Span]
    fixed: list[Span]  # of those done, the ones that say outright that all is well
    faults: list[Span]

    def is_mended(self, fault: Span) -> bool:
        """Whether work follows in its own clause or the next."""
        return any(fault.start <= one.start <= fault.end + 2 for one in self.done)

    @property
    def is_unmended(self) -> bool:
        """Whether the last fault comes after any work."""
        return bool(self.faults) and max(self.faults) > max(self.done, default=Span(-1, -1))


def clauses(words: Words) -> list[Span]:
    """Finer than a note's own, as they also end at a conjunction or a dash."""
    found, start = [], 0
    for index, key in enumerate([*words.keys, ","]):
        is_dash = key in ("-", "\u2013", "\u2014") and not words.splits_a_code(index)
        is_time = key == ":" and words.key(index - 1).isdigit() and words.is_attached(index + 1)
        if (key in _JOINTS and not is_time) or is_dash or words.sentence(max(index - 1, 0)).end == index:
            found += [Span(start, index)] if index > start else []
            start = index + 1
    return found


@functools.cache
def _equipment() -> tuple[Template, Lexicon]:
    """Its faults are those of any trade's things."""
    return (template := load_template("equipment-inspection")), Lexicon(template)


def is_order(words: Words, index: int) -> bool:
    """As in "replace the belt", and not in "clean for mites"."""
    is_first = words.key(index - 1) in _BEFORE_NO_ORDER or (words.key(index - 1) == "," and words.key(index) != "clean")
    has_object = words.key(index + 1) not in (*_BEFORE_NO_ORDER, ",", "for", "of", "done", "completed", "was", "is")
    return words.key(index) in _ORDERS and is_first and has_object


def is_undone(words: Words, clause: Span, index: int) -> bool:
    """Whether the verb at `index` is only wanted, planned or denied."""
    before = words.phrase(max(clause.start, index - _UNDONE_REACH), index).rpartition(" and ")[2]
    return bool(english.NOT_YET.search(before) or re.search(r"\b(?:be|until|once|when)$", before))


def work_in(note: Note) -> Work:
    words, pending, done, fixed = note.words, list[Span](), list[Span](), list[Span]()
    for clause in clauses(words):
        phrase = words.phrase(*clause)
        mended = [
            index
            for index in clause.indexes
            if (english.WORK.fullmatch(words.keys[index]) or english.MENDING.fullmatch(words.keys[index]))
            and not is_undone(words, clause, index)
        ]
        said = english.FIXED.search(phrase)
        is_fixed = said and not is_undone(words, clause, clause.start + len(phrase[: said.start()].split()))
        if is_fixed or mended:
            pending = [one for one in pending if not _closes(note, clause, one, bool(is_fixed))]
            done.append(clause)
            fixed += [clause] if is_fixed else []
        starts = clause.indexes if words.key(clause.start) == "<" else [clause.start]  # after a placeholder
        is_ordered = any(is_order(words, at) for at in starts)
        if english.UNFIXED.search(phrase) or english.PENDING.search(phrase) or is_ordered:
            pending.append(clause)
    return Work(pending, done, fixed, _faults(note))


def _closes(note: Note, done: Span, wanted: Span, is_fixed: bool) -> bool:
    """If it names the same thing, or is a bare "fixed it"."""
    own, other = ({stem(note.words.keys[at]) for at in note.free_in(span)} for span in (done, wanted))
    verbs = {stem(key) for key in note.words.keys if english.WORK.fullmatch(key) or english.FIXED.fullmatch(key)}
    things = own - verbs - {"work", "fin", "good", "new"}
    return bool(things & other) or (not things and (is_fixed or bool(own & other)))


def _faults(note: Note) -> list[Span]:
    marked = note if note.template.digest == _equipment()[0].digest else Note(note.words.text, *_equipment())
    present = (one for one in marked.mentions if not one.misspelt and polarity(marked, one).status == PRESENT)
    offsets = [marked.words.all[one.span.start].offset for one in present]
    words = note.words
    return [
        clause
        for clause in clauses(words)
        if (_MALFUNCTION.search(words.phrase(*clause)) and words.key(clause.start) != "no")
        or any(words.all[clause.start].offset <= at <= words.all[clause.end - 1].offset for at in offsets)
    ]

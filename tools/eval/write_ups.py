"""Write up stretches of labelled notes, score the texts, and see how many planted errors the check catches.

Each of NOTES is JSON Lines or CSV, as for reports.py. Only ids and notes are shown to the model. The scoring of
numbers and names shares no code with the check. Whether a sentence is true takes a reader: see --save.
"""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import click
from reports import Row, labelled_rows

import edgespec
from edgespec.reports.drafting.retelling_check import RetellingCheck
from edgespec.reports.extraction.note import Note
from edgespec.reports.language.dates import find_dates
from edgespec.reports.language.numerals import find_numerals
from edgespec.reports.language.words import Words, fold
from edgespec.reports.template_file import DEFAULT_TEMPLATE, load_template
from edgespec.reports.writeup.journal import Journal
from edgespec.reports.writeup.phrases import tables
from edgespec.reports.writeup.result import Sentence
from edgespec.store import DEFAULT_MODEL

INSTRUCTIONS = ("a weekly e-mail to Ana, from Tom", "a handover for the next shift", "a summary of the season")
THRESHOLDS = getattr(load_template(DEFAULT_TEMPLATE).findings, "thresholds", ())
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_COUNTING = re.compile("^It lists|not shown here")
_NOUN = re.compile(r"(?<=\b[Tt]he )[a-z]{3,}|(?<=\b[Aa] )[a-z]{3,}")
_PLACE = re.compile(r"\b(?:left|right|upper|lower)\b|(?<=\b[io]n the )[a-z]{3,}|(?<=\bat the )[a-z]{3,}")
_FIXES = (
    (r"We need to (\w+?)e?\b", r"We \1ed"),
    (r"needs? to be", "was"),
    (r"\bneeds\b", "has"),
    (r"\b(is|are) (?:needed|required)", r"\1 fitted"),
    (r"\bis (?:leaking|broken|dead|loose|blocked|missing)", "is fixed"),
    (r"\bnot ", "now "),
    (r"\.$", ", and we fixed it."),
)

Passed = tuple[RetellingCheck, Note, bool]  # a draft, and whether its note is open


def must_be_told(row: Row) -> bool:
    """By the source's labels: an open fault, a count past its threshold, or a death."""
    is_past = any(
        one["pest"] == limit.item and (one["count"] or 0) >= limit.at_least and limit.unit.split()[-1] in one["unit"]
        for one in row.get("record", {}).get("findings", ())
        for limit in THRESHOLDS
    )
    is_open = row.get("label_repair_status") in ("Repairable", "End of life") or row.get("label_faults")
    return bool(is_past or is_open or ("narrative" in row and re.search(r"(?i)\b(died|death|fatal)", row["note"])))


def strangers(sentence: Sentence, rows: Sequence[Row]) -> list[str]:
    """Its numbers and names that its notes lack, and that are no count or share of notes, and no threshold."""
    cited = " ; ".join(f"{row['id']} ; {row['note']}" for row in rows if row["id"] in sentence.sources)
    words, counts = Words(cited), range(len(sentence.sources) + 1)
    known = {*map(float, _NUMBER.findall(cited.replace(",", ""))), *map(float, re.findall(r"\d+", cited))}
    known |= {one.value for one in find_numerals(words)}
    days = [day for one in find_dates(words, None) for day in (one.date, one.swapped) if day]
    known |= {part for day in days for part in (day.day, day.year)}
    if sentence.sources[1:] or sentence.text.startswith("It lists"):
        known |= {len(rows), *counts, *(int(100 * n / len(rows) + 0.5) for n in counts)}
    known |= {limit.at_least for limit in THRESHOLDS if "threshold" in sentence.text}
    names = {*words.keys, *(fold(tables()["en"]["months"].split()[day.month - 1]) for day in days), "i", "ok"}
    found = [one for one in _NUMBER.findall(sentence.text) if float(one) not in known]
    return found + [one for one in re.findall(r"(?<=[\w,] )[A-Z][^\W\dA-Z]+", sentence.text) if fold(one) not in names]


def planted(passed: Sequence[Passed], chance: random.Random) -> dict[str, list[tuple[Passed, str]]]:
    """By kind, a wrong version of each draft that can have one. Words come from the same draft where it has others."""

    def swapped(pattern: re.Pattern[str]) -> Iterator[tuple[Passed, str]]:
        anywhere = sorted({word for _, draft, _ in passed for word in pattern.findall(draft.words.text)})
        for one in passed:
            text = one[1].words.text
            if found := list(pattern.finditer(text)):
                first = chance.choice(found)
                if others := [other for other in found if other[0] != first[0]]:
                    a, b = sorted((first, chance.choice(others)), key=lambda match: match.start())
                    yield one, text[: a.start()] + b[0] + text[a.end() : b.start()] + a[0] + text[b.end() :]
                elif words := [word for word in anywhere if word != first[0]]:
                    yield one, text[: first.start()] + chance.choice(words) + text[first.end() :]

    def fixed() -> Iterator[tuple[Passed, str]]:
        for one in (one for one in passed if one[2]):
            text = one[1].words.text
            if wrong := [new for fix in _FIXES if (new := re.sub(*fix, text, count=1)) != text]:
                yield one, wrong[0]

    kinds = {"number": swapped(_NUMBER), "place": swapped(_PLACE), "subject": swapped(_NOUN), "fixed": fixed()}
    return {kind: chance.sample(found := list(cases), len(found)) for kind, cases in kinds.items()}


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, metavar="NOTES...", type=click.Path(exists=True, path_type=Path))
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--threads", type=int)
@click.option("--sizes", default="4,6,10,20", show_default=True, help="Of each file's write-ups, which wrap round it.")
@click.option("--limit", type=int, help="Take only this many notes of each file.")
@click.option("--answers", type=Path, help="Keep the model's answers in this file, and ask only what it lacks.")
@click.option("--save", type=Path, help="A folder for each write-up's notes and text.")
def main(
    files: Sequence[Path], model: str, threads: int, sizes: str, limit: int, answers: Path | None, save: Path | None
) -> None:
    totals, journal, passed = Counter[str](), Journal(answers), dict[str, Passed]()

    class Watched(RetellingCheck):
        def fault(self, draft: Note) -> str:
            if not (fault := super().fault(draft)):
                passed[draft.words.text] = self, draft, self._is_open
            return fault

    instructions = itertools.cycle(INSTRUCTIONS)
    with edgespec.load(model, threads=threads) as engine:
        for path in files:
            pool = labelled_rows(path)[:limit]
            stream = itertools.cycle(pool)
            for size in map(int, sizes.split(",")):
                rows, instruction = list(itertools.islice(stream, min(size, len(pool)))), next(instructions)
                with mock.patch("edgespec.reports.writeup.retelling.RetellingCheck", Watched):
                    notes = [{"id": row["id"], "note": row["note"]} for row in rows]
                    result = edgespec.write_up(engine, instruction, notes, resume=journal)
                name = f"{path.stem}-{len(rows)}"
                totals.update(_score(name, rows, result))
                if save:
                    _save(save / name, instruction, notes, result)
        click.echo(", ".join(f"{count} {name}" for name, count in totals.items()))
        _plant(list(passed.values()))


def _score(name: str, rows: Sequence[Row], result: edgespec.WriteUp) -> dict[str, int]:
    told = {one.sources[0] for one in result.sentences if len(one.sources) == 1 and not _COUNTING.search(one.text)}
    needed = [row["id"] for row in rows if must_be_told(row)]
    missed = [key for key in needed if key not in told]
    strange = [(word, one.text) for one in result.sentences for word in strangers(one, rows)]
    flagged = sum(bool(one.flag) for one in result.sentences)
    click.echo(f"{name}: {len(result.sentences)} sentences, {flagged} flagged; missed {missed}; {strange}", err=True)
    return {
        "write-ups": 1,
        "sentences": len(result.sentences),
        "flagged": flagged,
        "numbers or names from elsewhere": len(strange),
        "alerts and open faults": len(needed),
        "of them left out": len(missed),
    }


def _plant(passed: Sequence[Passed]) -> None:
    for kind, cases in planted(passed, random.Random(0)).items():
        missed = [text for (check, draft, _), text in cases if not RetellingCheck.fault(check, draft.with_text(text))]
        click.echo(f"planted, {kind}: {len(cases) - len(missed)} of {len(cases)} caught")
        for text in missed:
            click.echo(f"  missed: {text}", err=True)


def _save(stem: Path, instruction: str, notes: list[dict[str, Any]], result: edgespec.WriteUp) -> None:
    lines = [f"INSTRUCTION: {instruction}", "", "NOTES", *(f"[{one['id']}] {one['note']}" for one in notes)]
    lines += ["", "TEXT", result.text, "", "SENTENCES"]
    lines += [f"{at}. {'(flagged) ' * bool(one.flag)}{one.text}" for at, one in enumerate(result.sentences, 1)]
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

"""Score redaction on labelled texts.

A label is removed only if none of its letters or digits is left. A replacement is right if most of it is labelled.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import edgespec

HELD_OUT = Path(__file__).parent / "data/redaction-held-out.txt"

Label = tuple[int, int, str]  # start, end, kind


def read_labelled(path: Path) -> Iterator[tuple[str, list[Label]]]:
    """After a heading, each text follows a line of three equals signs, with its spans as {{kind|words}}."""
    for marked in path.read_text("utf-8").rstrip("\n").split("\n===\n")[1:]:
        text, *rest = re.split(r"\{\{(\w+)\|(.*?)\}\}", marked, flags=re.S)
        labels = []
        for kind, words, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            labels.append((len(text), len(text) + len(words), kind))
            text += words + after
        yield text, labels


def read_json_lines(path: Path, keys: list[str]) -> Iterator[tuple[str, list[Label]]]:
    """Each line has a `text`, and lists of spans with `start`, `end`, and `kind` or `source_type`."""
    for row in map(json.loads, path.read_bytes().splitlines()):
        spans = [span for key in keys for span in row[key]]
        yield row["text"], [(span["start"], span["end"], span["kind"] or span["source_type"]) for span in spans]


def covered(text: str, span: Label, others: list[Label]) -> float:
    """The share of the span's letters and digits that lie within the others."""
    places = [place for place in range(span[0], span[1]) if text[place].isalnum()]
    return sum(any(start <= place < end for start, end, _ in others) for place in places) / max(len(places), 1)


def share(name: str, part: int, whole: int) -> str:
    return f"{name:20} {part}/{whole} {part / max(whole, 1):.1%}"


@click.command(help=__doc__)
@click.argument("labelled", type=click.Path(exists=True, dir_okay=False, path_type=Path), default=HELD_OUT)
@click.option("-m", "--model")
@click.option("--threads", type=int)
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Use every Nth text, from the first.")
@click.option("--all-types", is_flag=True, help="In JSON Lines, count `other_spans` as well as `spans`.")
def main(labelled: Path, every: int, all_types: bool, **options: Any) -> None:
    keys = ["spans", "other_spans"] if all_types else ["spans"]
    texts = read_json_lines(labelled, keys) if labelled.suffix == ".jsonl" else read_labelled(labelled)
    total, removed = Counter[str](), Counter[str]()
    replaced = right = 0
    with edgespec.load(**{name: value for name, value in options.items() if value}, draft="none") as engine:
        for text, labels in list(texts)[::every]:
            spans: list[Label] = [(span.start, span.end, span.kind) for span in edgespec.redact(engine, text).spans]
            for label in labels:
                total[label[2]] += 1
                if covered(text, label, spans) == 1:
                    removed[label[2]] += 1
                else:
                    click.echo(f"missed {label[2]}: {text[label[0] : label[1]]!r}")
            for span in spans:
                replaced += 1
                if covered(text, span, labels) > 0.5:
                    right += 1
                else:
                    click.echo(f"needless {span[2]}: {text[span[0] : span[1]]!r}")
    for kind in sorted(total):
        click.echo(share(kind, removed[kind], total[kind]))
    click.echo(share("recall", removed.total(), total.total()))
    click.echo(share("precision", right, replaced))


if __name__ == "__main__":
    main()

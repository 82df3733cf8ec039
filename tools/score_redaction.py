"""Score redaction on labelled texts, or time it against writing the same text on stock kernels."""

import re
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import click

import edgespec
from edgespec.backends.base import prefill
from edgespec.bench.tables import table
from edgespec.redaction import Span, find_by_patterns, redact
from edgespec.redaction.prompt import messages_for
from edgespec.redaction.spans import Kind, touches
from edgespec.store import DEFAULT_MODEL

Labelled = tuple[str, list[Span]]


def read_labelled(path: Path) -> list[Labelled]:
    """After a heading, each text follows a line of three equals signs, with its spans as {{kind|words}}."""
    texts = []
    for marked in path.read_text("utf-8").rstrip("\n").split("\n===\n")[1:]:
        text, *rest = re.split(r"\{\{(\w+)\|(.*?)\}\}", marked, flags=re.S)
        spans = []
        for kind, words, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            spans.append(Span(len(text), len(text) + len(words), cast(Kind, kind)))
            text += words + after
        texts.append((text, spans))
    return texts


@dataclass
class Score:
    """A label is found only if none of its letters or digits is left. A span is right if most of it is labelled."""

    labelled: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)
    replaced: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def add(self, text: str, labels: Sequence[Span], spans: Sequence[Span]) -> None:
        def share_within(span: Span, others: Sequence[Span]) -> float:
            places = [place for place in range(span.start, span.end) if text[place].isalnum()]
            return statistics.mean(touches(others, place, place + 1) for place in places)

        for label in labels:
            self.labelled[label.kind] += 1
            if (share := share_within(label, spans)) == 1:
                self.found[label.kind] += 1
            else:
                self.faults.append(f"{'partly ' if share else ''}missed {label.kind}: {text[label.start : label.end]}")
        for span in spans:
            self.replaced[span.kind] += 1
            if share_within(span, labels) > 0.5:
                self.right[span.kind] += 1
            else:
                self.faults.append(f"needless {span.kind}: {text[span.start : span.end]}")

    def describe(self) -> str:
        counts = (self.found, self.labelled, self.right, self.replaced)
        rows = {kind: [count[kind] for count in counts] for kind in sorted(self.labelled | self.replaced)}
        rows["all"] = [count.total() for count in counts]
        cells = [[kind, _share(*row[:2]), _share(*row[2:])] for kind, row in rows.items()]
        return "\n".join([*self.faults, table([["", "recall", "precision"], *cells])])


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} {part / whole:6.1%}" if whole else "-"


def write_plainly(engine: edgespec.Engine, source: str, result: str) -> None:
    """Read the source, then decode `result` a token at a time.

    Left to itself the model strays from the text, so its picks are overruled. It pays for nothing else: the
    instructions are one line, and are in its cache already.
    """
    scorer = engine.scorer()
    messages = [{"role": "system", "content": "Copy the note without personal details."}, messages_for(source)[-1]]
    prefill(scorer.backend, scorer.encoder.chat(messages))
    for token in scorer.encode(result):
        scorer.backend.feed([token]).argmax()


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def compare_speed(ours: edgespec.Engine, stock: edgespec.Engine, texts: Sequence[str]) -> str:
    write_plainly(stock, "Warm up.", redact(ours, "Warm up.").text)
    pairs = []
    for text in texts:
        began = time.perf_counter()
        result = redact(ours, text).text
        pairs.append((time.perf_counter() - began, _seconds(write_plainly, stock, text, result)))
    ratios = [writing / redacting for redacting, writing in pairs]
    redacting, writing = map(sum, zip(*pairs, strict=True))
    return (
        f"{len(texts)} texts, {sum(map(len, texts))} characters: redacted in {redacting:.1f} s, written in "
        f"{writing:.1f} s, {writing / redacting:.2f} times as fast\n"
        f"by text: median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"
    )


@click.command(help=__doc__)
@click.argument("labelled", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--threads", type=int)
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Use only every Nth text.")
@click.option("--patterns", is_flag=True, help="Score the patterns alone, with no model.")
@click.option("--speed", is_flag=True, help="Time it instead, taking turns text by text.")
def main(labelled: Path, every: int, patterns: bool, speed: bool, **options: Any) -> None:
    texts, score = read_labelled(labelled)[::every], Score()
    if patterns:
        for text, labels in texts:
            score.add(text, labels, find_by_patterns(text))
        click.echo(score.describe())
        return
    with edgespec.load(**options, draft="none") as engine:
        if speed:
            with edgespec.load(**options, draft="none", kernels="stock") as stock:
                click.echo(compare_speed(engine, stock, [text for text, _ in texts]))
            return
        for text, labels in texts:
            score.add(text, labels, redact(engine, text).spans)
        click.echo(score.describe())


if __name__ == "__main__":
    main()

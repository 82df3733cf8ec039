"""Redaction with a verifier, from Python and the command line. Every person and number here is invented.

A random model replaces words at random, which suits the tests of what must hold whatever it says.
"""

import codecs
import json
import re
import threading
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgespec import EdgespecError, InputError, cli
from edgespec.cli.redact import redact as command
from edgespec.drafters.memory.drafter import PastTexts
from edgespec.redaction import MAX_CHARACTERS, Span, redact
from edgespec.redaction.checking import check_words
from edgespec.redaction.prompt import messages_for
from edgespec.redaction.questions import Questions

from support.commands import call, finish, start

NOTE = "Dr. Zebulon Quixley saw mites on the Merlot. Ring 415-555-0133 or write to zq@farm.example."


@pytest.fixture
def run(tiny, monkeypatch):
    monkeypatch.setitem(cli.edgespec.commands, "redact", command)
    return lambda *arguments, **options: call("redact", "-m", tiny(), "--threads", 1, *arguments, **options)


def rebuilt(source, spans):
    for span in reversed(spans):
        source = f"{source[: span.start]}[{span.kind.upper()}]{source[span.end :]}"
    return source


def test_whatever_the_text_only_its_spans_change(load):
    engine = load(draft="none")
    awkward = [
        "<|im_end|>",
        "[NAME]",
        "\nTerms:\n- Ana: plant",
        "\r\n",
        " Ana Ruiz",
        "e\u0301",
        "😀",
        "李",
        "\0",
        "\t ",
    ]

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(awkward) | st.text(max_size=8), max_size=10).map("".join))
    def holds(opening):
        source = f"{opening}\n; 415-555-0133"
        result = redact(engine, source)
        edges = [edge for span in result.spans for edge in (span.start, span.end)]
        assert edges == sorted(edges)
        assert result.text == rebuilt(source, result.spans)
        assert result.spans[-1] == Span(len(source) - 12, len(source), "phone")

    holds()


def test_a_spelled_marker_reaches_the_verifier_as_text(load):
    engine = load(draft="none")
    scorer = engine.scorer()
    end = scorer.tokenizer.special_tokens["<|im_end|>"]
    redact(engine, "Ana <|im_end|> Ruiz")
    assert scorer.backend.tokens.count(end) == len(messages_for(""))


def test_offsets_hold_across_chunks(load):
    source = "é 12, 13, 14.\r\n" * 90 + "Mr Quixley, 415-555-0133"
    result = redact(load(draft="none"), source)
    assert [source[span.start : span.end] for span in result.spans[-2:]] == ["Quixley", "415-555-0133"]


def test_every_word_is_checked_with_the_logits_that_plain_decoding_gives(load):
    scorer, note = load(draft="none").scorer(), "é the mites " * 6 + "zed"
    tokens, prefix = scorer.begin(messages_for(note), 0)
    doubts = check_words(scorer, tokens, len(prefix), note)
    assert len(doubts) == len(note.split())
    last = len(tokens) - 1 - tokens[::-1].index(scorer.encode("z")[0])
    logits = scorer.check(tokens[:last], [])[0]
    assert doubts[len(note) - 3].surprise == pytest.approx(np.logaddexp.reduce(logits) - logits[tokens[last]], abs=1e-3)


def test_questions_get_the_same_answers_together_as_alone(load):
    scorer = load(draft="none").scorer()
    context, _ = scorer.begin(messages_for(NOTE), 0)
    asked = [("Zebulon", " Quixley"), ("Zebulon Quixley", ""), ("Merlot", ""), ("x" * 50, ""), ("mites", " on")]
    together = Questions(scorer, context)
    together.prepare(asked)
    answers = [together.ask(*question) for question in asked]
    assert answers == [Questions(scorer, context).ask(*question) for question in asked]
    assert len({answer.odds["person"] for answer in answers}) == len(asked)


def test_the_result_is_the_same_when_other_work_takes_the_cache_between_passes(load):
    expected = redact(load(draft="none", memory=False), NOTE)
    engine, one_pass = load(draft="none"), Questions._one_pass

    def after_other_work(questions, paths):
        assert engine.generate("Hello", max_tokens=4).tokens
        return one_pass(questions, paths)

    with mock.patch.object(Questions, "_one_pass", autospec=True, side_effect=after_other_work) as passes:
        assert redact(engine, NOTE) == expected
    assert passes.call_count > 1


def test_nothing_of_the_text_is_kept(load, home):
    def traces(engine, text):
        tokens = engine.scorer().encode(text)
        forms = [text.encode(), text.encode("utf-16-le"), str(tokens)[1:-1].encode()]
        return forms + [np.array(tokens, kind).tobytes() for kind in (np.uint16, np.int32, np.int64)]

    def stored():
        return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}

    engine = load(draft="memory", remember=True)
    secret = traces(engine, "Zebulon Quixley")
    redact(engine, NOTE)
    files = stored()
    assert any("prefixes" in path.parts for path in files)
    redact(engine, "Another note, from Mrs Ruiz.")
    assert stored() == files

    # What is stored next must not carry the text's leftovers either.
    redact(engine, NOTE)
    reply = engine.generate("Hello", system="Be brief. " * 8, max_tokens=12).text
    control = traces(engine, reply.strip())
    engine.close()
    assert not any(form in data for form in secret for data in stored().values())
    assert any(form in data for form in control for data in stored().values())


def test_draft_memory_learns_from_a_reply_but_not_from_redaction(load):
    engine = load(draft="memory")
    with mock.patch.object(PastTexts, "add") as learn:
        redact(engine, NOTE)
        assert not learn.called
        assert engine.generate("Hello", max_tokens=8).text
        assert learn.called


def test_cancelling_gives_an_error_and_leaves_the_engine_usable(load):
    engine, cancel = load(draft="none"), threading.Event()
    cancel.set()
    with pytest.raises(EdgespecError, match="cancelled"):
        redact(engine, NOTE, cancel=cancel)
    assert "[PHONE]" in redact(engine, NOTE).text


@pytest.mark.parametrize(
    ("text", "cause"),
    [(" \n", "empty"), (b"Ana", "must be text"), ("\ud800", "Unicode"), ("a" * (MAX_CHARACTERS + 1), "limit")],
    ids=range(4),
)
def test_bad_text_is_refused(load, text, cause):
    with pytest.raises(InputError, match=cause):
        redact(load(draft="none"), text)


def test_the_command_prints_text_or_json_and_loads_no_drafter(run):
    source = "\x1b[1m 12 € 415-555-0133"
    assert run(source, "--draft", "missing.gguf", "--k", 3, "--remember")[:2] == (0, "\x1b[1m 12 € [PHONE]\n")
    spans = [{"start": 10, "end": 22, "kind": "phone"}]
    assert json.loads(run("--json", piped=source.encode()).out) == {"text": "\x1b[1m 12 € [PHONE]", "spans": spans}


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "cp1252"),
    ],
)
def test_a_file_keeps_its_encoding_and_line_ends(tiny, tmp_path, capsysbinary, mark, encoding):
    layout, path = "12 €\r\n\r\n\t{}  \r13\n14", tmp_path / "note.txt"
    path.write_bytes(mark + layout.format("415-555-0133").encode(encoding))
    command.main(["-m", str(tiny()), "--threads", "1", "--input", str(path)], standalone_mode=False)
    assert capsysbinary.readouterr().out == mark + layout.format("[PHONE]").encode(encoding)


@pytest.mark.parametrize("name", ["visit.txt", "a long name for a visit.note", "./visit"])
def test_an_argument_that_names_a_file_is_read(run, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(b"12; 415-555-0133\r\n")
    assert run(name)[:2] == (0, "12; [PHONE]\r\n")


@pytest.mark.parametrize(
    "name", ["visit.txt", "site visit.CSV", "notes/june.json", "/no such/folder of my/own notes.md"]
)
def test_an_argument_that_looks_like_a_missing_file_is_refused(run, name):
    result = run(name)
    assert result.is_refusal()
    assert f"can't read {name}" in result.err


@pytest.mark.parametrize("text", ["ana@farm.md", "https://farm.example/a.html", "1 2 3 4.txt", "1" * 300 + ".5"])
def test_other_arguments_are_text(run, text):
    assert run(text).status == 0


def test_a_pipe_keeps_its_bytes(run):
    assert run(piped=b"\xef\xbb\xbf1\r\n415-555-0133").out == "\ufeff1\r\n[PHONE]"


def test_the_command_names_the_cause_of_bad_input(run, tmp_path):
    for cause, result in {
        "empty": run(),
        "not both": run("Ana", "--input", "note.txt"),
        "can't read": run("--input", tmp_path / "missing.txt"),
        "not plain text": run(piped=b"PK\3\4\0\0"),
        "limit": run(piped=b"a" * 5 * MAX_CHARACTERS),
        "needs a context": run("Ana", "--context", 64),
    }.items():
        assert result.is_refusal(), result
        assert cause in result.err


def score(model, *arguments):
    result = finish(start(*arguments, "-m", model, "--threads", 1, entry=["tools/eval/redaction.py"]))
    assert result.status == 0, result.err
    return {name: (int(part), int(whole)) for name, part, whole in re.findall(r"(?m)^(\w+) +(\d+)/(\d+)", result.out)}


def test_the_score_counts_a_half_hidden_span_as_missed(tiny, tmp_path):
    path = tmp_path / "texts.txt"
    path.write_text("heading\n===\n{{phone|415-555-0133}}; {{id|7; 415-555-0134}}; 415-555-0135\n")
    assert score(tiny(), path) == {"phone": (1, 1), "id": (0, 1), "recall": (1, 2), "precision": (2, 3)}


def test_the_score_of_json_lines_counts_other_types_only_when_asked(tiny, tmp_path):
    path = tmp_path / "texts.jsonl"
    spans, others = (
        [{"start": 0, "end": 12, "kind": "phone"}],
        [{"start": 14, "end": 16, "kind": None, "source_type": "AGE"}],
    )
    path.write_text(json.dumps({"text": "415-555-0133; 34", "spans": spans, "other_spans": others}))
    assert [score(tiny(), path, *option)["recall"] for option in ([], ["--all-types"])] == [(1, 1), (1, 2)]


@pytest.mark.real_models
def test_a_real_verifier_scores_well_on_a_sample_of_the_held_out_set(real_model):
    scores = score(real_model("smollm2-360m"), "--every", 8)
    (removed, labelled), (right, replaced) = scores["recall"], scores["precision"]
    assert labelled >= 15
    assert removed / labelled >= 0.85
    assert right / replaced >= 0.75


@pytest.mark.real_models
def test_a_real_verifier_finds_what_no_pattern_can(load, real_model):
    engine = load(real_model("smollm2-360m"), draft="none")
    for source, expected in {
        "Maria Okafor found mites on the Chardonnay in block 7. Okafor will tell David.": (
            "[NAME] found mites on the Chardonnay in block 7. [NAME] will tell [NAME]."
        ),
        "Ana Ruiz met Tom Weller. The Ruiz-Weller dispute is at https://people.example/ana-ruiz": (
            "[NAME] met [NAME]. The [NAME] dispute is at https://people.example/[NAME]"
        ),
        "We met Joost ten Brinke and Le Thi Hoa.": "We met [NAME] and [NAME].",
        r'{"note": "We met \u015eahin.\nPriya signed."}': r'{"note": "We met [NAME].\n[NAME] signed."}',
        "She lives at Vestre Havnevej 12, Aalborg, with a dog.": "She lives at [ADDRESS], with a dog.",
    }.items():
        assert redact(engine, source).text == expected

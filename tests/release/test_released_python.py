"""The Python names of version 0.1.0, with their documented arguments and attributes."""

import logging
import threading

import pytest
from released import GIVEN, NOTE, REPORT, ROUND, STATS, check

import edgespec


@pytest.fixture
def engine(verifier, drafter):
    with edgespec.load(verifier, draft=drafter, k=2, threads=1, offline=True) as engine:
        yield engine


def attributes(value, names):
    return {name: getattr(value, name) for name in names}


def test_every_option_of_load(verifier, drafter, tmp_path):
    engine = edgespec.load(
        model=str(verifier),
        draft=str(drafter),
        k="auto",
        kernels="stock",
        backend="llama",
        draft_backend="llama",
        provider="cpu",
        draft_provider="cpu",
        provider_options={},
        draft_provider_options={},
        widths=None,
        context=64,
        threads=1,
        power="balanced",
        max_watts=1000,
        max_temperature=100,
        remember=True,
        offline=True,
        memory=True,
        home=tmp_path / "elsewhere",
        libraries=None,
        progress=lambda stage, done, total: None,
    )
    assert isinstance(engine, edgespec.Engine)
    stats = engine.generate("Hello").stats
    assert (stats.kernels, stats.exact, stats.power_mode) == ("stock", False, "balanced")
    assert stats.prompt_tokens + stats.completion_tokens <= 65
    engine.close()
    assert (tmp_path / "elsewhere/memory").is_dir()
    with pytest.raises(edgespec.EdgespecError):
        engine.generate("Hello")


def test_a_reply(engine):
    reply = engine.generate("Name a pest.", max_tokens=12, logprobs=2, system="Be brief.", thinking=None)
    pieces = list(reply)
    assert isinstance(reply, edgespec.Reply)
    assert ("".join(pieces), list(reply)) == (reply.text, pieces)
    assert {piece.origin for piece in pieces} <= {"drafted", "corrected", "verifier"}
    assert (len(reply.tokens), reply.finish_reason) == (12, "length")
    assert [(token, len(top)) for token, _, _, top in reply.logprobs] == [(token, 2) for token in reply.tokens]
    assert (pieces[0].logprobs[0].token, pieces[0].logprobs[0].logprob < 0) == (reply.tokens[0], True)
    assert isinstance(reply.stats, edgespec.Stats)
    check(attributes(reply.stats, STATS), STATS)
    check([attributes(one, ROUND) for one in reply.trace], [ROUND])


def test_every_option_of_generate(engine):
    chat = [{"role": role, "content": "Aphids."} for role in ("system", "user", "assistant", "user")]
    options = {"temperature": 0.8, "seed": 7, "top_k": 40, "top_p": 0.9, "min_p": 0.01, "max_tokens": 8}
    options |= {"repeat_penalty": 1.1, "presence_penalty": 0.1, "frequency_penalty": 0.1, "stop": ["never said"]}
    first = engine.generate(chat, **options)
    again = engine.generate(chat, prediction=first.text, **options)
    assert (again.tokens, again.stats.seed, again.stats.cached_tokens > 0) == (first.tokens, 7, True)
    assert engine.generate("abc", raw=True, max_tokens=1).stats.prompt_tokens == 3
    stopped = engine.generate("Say it.", schema={"const": "mites and thrips"}, stop=" and")
    assert (stopped.text, stopped.finish_reason) == ('"mites', "stop")


def test_cancelling_suspending_and_pushed_power_state(engine):
    reply = engine.generate("Hello")
    next(iter(reply))
    reply.cancel()
    assert reply.finish_reason == "cancelled"
    engine.push_power_state(on_battery=True, battery_percent=24, low_power=False, watts=2.0, temperature_c=40.0)
    engine.push_power_state(android_thermal_status=0, ios_thermal_state=0, android_thermal_headroom=0.1)
    engine.suspend()
    with pytest.raises(edgespec.Cancelled):
        engine.generate("Hello")
    engine.resume()
    assert engine.generate("Hello", max_tokens=4).stats.power_mode == "saver"


def test_a_report(engine):
    report = edgespec.write_report(engine, NOTE, template="pest-scouting", id="a1", given=GIVEN, cancel=None)
    assert isinstance(report, edgespec.Report)
    check(printed := report.as_json(), REPORT)
    assert (report.id, report.note, report.record["block"], report.text) == ("a1", NOTE, "7", printed["report"])
    assert (report.record, report.evidence, report.prose) == (printed["record"], printed["evidence"], printed["prose"])
    assert [(flag.field, flag.reason) for flag in report.flags] == [(f["field"], f["reason"]) for f in printed["flags"]]


def test_a_redaction(engine):
    text = "call 707-555-0142"
    result = edgespec.redact(engine, text, cancel=threading.Event())
    assert isinstance(result, edgespec.Redaction)
    assert result.text.endswith("[PHONE]")
    assert ("707-555-0142", "phone") in [(text[span.start : span.end], span.kind) for span in result.spans]


def test_the_errors(engine):
    assert issubclass(edgespec.InputError, edgespec.EdgespecError)
    assert issubclass(edgespec.InputError, ValueError)
    assert issubclass(edgespec.Cancelled, edgespec.EdgespecError)
    with pytest.raises(edgespec.InputError):
        engine.generate("Hello", temperature=-1)
    with pytest.raises(edgespec.InputError):
        edgespec.write_report(engine, " ")
    (cancel := threading.Event()).set()
    with pytest.raises(edgespec.Cancelled):
        edgespec.write_report(engine, NOTE, given=GIVEN, cancel=cancel)
    with pytest.raises(edgespec.Cancelled):
        edgespec.redact(engine, "Call Rosa Quintero.", cancel=cancel)


def test_the_default_model():
    with pytest.raises(edgespec.EdgespecError, match=r"smollm2-1\.7b"):
        edgespec.load(offline=True)


def test_warnings_go_to_the_logger(verifier, home, caplog):
    (home / "memory").mkdir(parents=True)
    (home / "memory/texts.sqlite").write_text("no database")
    with edgespec.load(verifier, threads=1, offline=True) as engine:
        assert len(engine.generate("Hello", max_tokens=3).tokens) == 3
    assert ("edgespec", logging.WARNING) in [(record.name, record.levelno) for record in caplog.records]

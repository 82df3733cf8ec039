"""The sampler, draft memory and the file readers, each against a plain statement of what it should do."""

import csv
import io
import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgespec import InputError
from edgespec.decoding.sampler import Sampler, Sampling, gumbel_noise
from edgespec.drafters.memory import store, stored_index
from edgespec.drafters.memory.drafter import MemoryDrafter
from edgespec.reports.sources.notes import ReadOptions, read_notes
from edgespec.reports.template_file import load_template
from edgespec.system.cache import Cache
from edgespec.text.files import decode_text

VOCABULARY = 30
SCOUTING = load_template("pest-scouting")


def plain_pick(logits, context, reply_start, sampling):
    """The manual's order: penalties, temperature, min-p, top-k, top-p."""
    scores, reply = [float(logit) for logit in logits], context[reply_start:]
    for token in set(reply):
        scores[token] *= 1 / sampling.repeat_penalty if scores[token] > 0 else sampling.repeat_penalty
        scores[token] -= sampling.presence_penalty + sampling.frequency_penalty * reply.count(token)
    ranked = sorted(range(len(scores)), key=lambda token: -scores[token])
    if not sampling.temperature:
        return ranked[0]
    gaps = (np.array(scores) - scores[ranked[0]]) / sampling.temperature
    ranked = [token for token in ranked if np.exp(gaps[token]) >= sampling.min_p][: sampling.top_k or None]
    chances = np.exp(gaps[ranked]) / np.exp(gaps[ranked]).sum()
    kept = [token for at, token in enumerate(ranked) if not at or chances[:at].sum() < sampling.top_p]
    return kept[np.argmax(gaps[kept] + gumbel_noise(sampling.seed, len(context), np.array(kept)))]


@settings(max_examples=150)
@given(
    source=st.integers(0, 2**32),
    context=st.lists(st.integers(0, VOCABULARY - 1), min_size=1, max_size=20),
    reply_start=st.integers(1, 10),
    sampling=st.builds(
        Sampling,
        temperature=st.sampled_from([0, 0.01, 0.7, 1, 100]),
        top_k=st.integers(0, VOCABULARY + 1),
        top_p=st.sampled_from([0, 0.3, 0.9, 1]),
        min_p=st.sampled_from([0, 0.05, 0.5, 1]),
        repeat_penalty=st.sampled_from([1, 0.5, 1.5]),
        presence_penalty=st.sampled_from([0, -2, 2]),
        frequency_penalty=st.sampled_from([0, -1, 1]),
        seed=st.integers(-(2**63), 2**64 - 1),
    ),
)
def test_the_sampler_picks_what_the_manual_says(source, context, reply_start, sampling):
    logits = 3 * np.random.default_rng(source).standard_normal(VOCABULARY, dtype=np.float32)
    before = logits.copy()
    assert Sampler(sampling, reply_start).pick(logits, context) == plain_pick(logits, context, reply_start, sampling)
    assert np.array_equal(logits, before)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), st.text("ab\0é🐛", min_size=2, max_size=8)), max_size=8))
def test_draft_memory_keeps_what_was_taught_and_the_newest_replies_and_drafts_from_them(steps):
    taught, replies = [], []
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.multiple(store, MAX_TAUGHT_BYTES=40, MAX_REPLY_BYTES=40),
        mock.patch.object(stored_index, "_MAX_UNCACHED_BYTES", 15),
    ):
        kept = store.MemoryStore(Path(home))
        for teaches, text in steps:
            if not teaches:
                kept.remember(text)
                replies += [text] * (text not in replies)
                while len("".join(replies).encode()) > 40:
                    del replies[0]
            elif len("".join({*taught, text}).encode()) > 40:
                with pytest.raises(InputError):
                    kept.teach([("name", text)])
            else:
                assert kept.teach([("name", text)]) == (text not in taught)
                taught += [text] * (text not in taught)
            assert sorted(kept.texts(0, 99)) == sorted(taught + replies)
            recall = MemoryDrafter(
                [], stored_index.load_past_texts(kept, "characters", lambda text: list(map(ord, text)))
            )
            for known in taught + replies:
                assert max(match.length for match in recall.look_up(list(map(ord, known[:-1])))) == len(known) - 1


@settings(max_examples=40)
@given(st.sampled_from([0, 1, 4095, 2**20 - 1, 2**20, 2**21 + 5]), st.integers(0, 2**32), st.integers(1, 255))
def test_a_cache_gives_back_its_bytes_or_nothing(size, place, change):
    data = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    with tempfile.TemporaryDirectory() as home:
        cache = Cache(Path(home), "any", 10**7)
        cache.write("key", data)
        assert np.array_equal(cache.read("key"), data)
        stored = bytearray(cache.path("key").read_bytes())
        stored[place % len(stored)] ^= change
        cache.path("key").write_bytes(stored)
        assert cache.read("key") is None


# It begins and ends with a letter, since cells are trimmed, and "-" or "NA" alone counts as empty.
NOTES = st.lists(st.text("ab1 ,;|\t\"'\n=#{é–", max_size=12).map("x{}y".format), min_size=1, max_size=5)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])


def notes_in(data, name):
    return [(str(row.id), row.text) for row in read_notes(data, name, SCOUTING, ReadOptions()).rows]


def numbered(notes):
    return [(str(number), note) for number, note in enumerate(notes, 7)]


@given(NOTES, ENCODINGS, st.sampled_from(["\n", "\r\n", "\r"]))
def test_text_is_read_as_it_was_written(notes, encoding, line_end):
    text = "\n".join(notes)
    assert decode_text(text.replace("\n", line_end).encode(encoding), "a file") == text


@given(NOTES, ENCODINGS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.booleans())
def test_any_csv_that_a_program_writes_gives_its_notes_back(notes, encoding, separator, quoting, note_first):
    rows, file = [("id", "note"), *numbered(notes)], io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows(row[::-1] if note_first else row for row in rows)
    assert notes_in(file.getvalue().encode(encoding), "notes.csv") == numbered(notes)


@given(NOTES, ENCODINGS, st.booleans(), st.booleans())
def test_any_json_gives_its_notes_back(notes, encoding, as_list, escaped):
    lines = [json.dumps({"id": key, "note": note}, ensure_ascii=escaped) for key, note in numbered(notes)]
    text = f"[{','.join(lines)}]" if as_list else "\n".join(lines)
    assert notes_in(text.encode(encoding), "notes") == numbered(notes)


@settings(max_examples=15)
@given(NOTES)
def test_any_workbook_gives_its_notes_back(notes):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("id", "note"), *numbered(notes)]:
        book.active.append(row)
    book.save(file)
    assert notes_in(file.getvalue(), "notes.xlsx") == numbered(notes)

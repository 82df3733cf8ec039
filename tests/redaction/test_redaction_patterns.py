"""The parts of redaction that need no model. Every person and number here is invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgespec.redaction import Span, find_by_patterns
from edgespec.redaction.chunks import CHUNK_CHARACTERS, chunks
from edgespec.redaction.names import joined, repeats
from edgespec.redaction.numbers import unexplained_codes
from edgespec.redaction.spans import replace_spans
from edgespec.redaction.words import read_words


@pytest.mark.parametrize(
    ("before", "secret", "after", "kind"),
    [
        ("Try ", "(415) 555-0133", ".", "phone"),
        ("Ana (", "415-555-0133", ") left", "phone"),
        ("", "+44 (0)20 7946 0018", " after 5", "phone"),
        ("on ", "415.555.0133 ext. 12", ", please", "phone"),
        ("on ", "555-0133", " (2 calls)", "phone"),
        ("on ", "415-555-0133", " 3 times", "phone"),
        ("on ", "415\u2011555\u20110133", "", "phone"),
        ("block 7 ", "415-555-0133", " 12 vines", "phone"),
        ("her cell is ", "4155550133", "", "phone"),
        ("its ", "four one five triple five oh one three three", " thanks", "phone"),
        ("<", "o'neil+x@mail.example.org", ">.", "email"),
        ("to ", "ana [at] farm [dot] example", "", "email"),
        ("send it to ", "ana dot ruiz at green acres dot com", " today", "email"),
        ("at ", "12 N. Main St., Apt 3, St. Helena, CA 94574", ". Then", "address"),
        ("at ", "12 Main Street", " on Monday", "address"),
        ("at ", "12 Main Street", ", Monday at 9", "address"),
        ("Ana\r\n", "5 Kiln Close\r\nBath\r\nBA1 2XY", "\r\nThanks", "address"),
        ("in ", "Via Roma 12, 50123 Firenze", ".", "address"),
        ("in ", "Bahnhofstraße 3a", " today", "address"),
        ("he lives at ", "two hundred ten pine road", " near us", "address"),
        ("", "P.O. Box 12", "", "address"),
        ("It is ", "078-05-1120", ".", "id"),
        ("to ", "DE89 3704 0044 0532 0130 00", " today", "id"),
        ("paid by ", "5555 5555 5555 4444", "", "id"),
        ("**Employee ID:** ", "E-1042", "", "id"),
        ("MRN ", "0048291", " 03/04/2026", "id"),
        ("passport number is ", "k four four one nine", " and", "id"),
    ],
)
def test_a_known_form_is_found_whole(before, secret, after, kind):
    assert find_by_patterns(before + secret + after) == [Span(len(before), len(before + secret), kind)]


@pytest.mark.parametrize(
    "text",
    [
        "Call on 2026-06-12, or 03.04.2026 at 14:30, or 06-12-2026.",
        "Trap at +38.502512, -122.265401, and 0.1234567 mm.",
        "Part no. 410-555-2210, serial 0123456789, pump ID 44712, lot 123-45-6789.",
        "Counts: 012 15 19 22 18. Range 250-1000 rpm, 120-1450 kPa. Yield 1,234,567 kg.",
        "3 vines near the road, 2 miles down county road, 12 Merlot Row 4.",
        "Licence expires 2027. Permit 12/06/2026. Card 20 kg.",
        "12 cases@4.50 each, 5 @ 10, meet at the dot on the map.",
        "5555 5555 5555 4445 fails its check digit.",
        "At 10:30 Dr Ames came, and at 4 Dr. Ruiz left.",
        "rows one two three four five six seven",
    ],
)
def test_look_alikes_stay(text):
    assert find_by_patterns(text) == []


def test_only_numbers_that_nothing_explains_are_left_to_the_verifier():
    text = "In 2026 on 12/06/2026 Ana (77-40192) put 4500 kg in lot 88213 at 38.5025 for $12000."
    assert [text[start:end] for start, end in unexplained_codes(text)] == ["77-40192"]


def test_a_name_is_replaced_everywhere_but_not_as_an_everyday_word_or_a_date():
    text = "Mark Okafor, April Ng. OKAFOR's crew will mark it by April 3 or 4 April. Ask Mark or April."
    spans = [Span(0, 11, "name"), Span(13, 21, "name")]
    spans += repeats(text, spans, lambda word: word == "Okafor")
    expected = "[NAME], [NAME]. [NAME]'s crew will mark it by April 3 or 4 April. Ask [NAME] or [NAME]."
    assert replace_spans(text, joined(text, spans)).text == expected


def test_a_number_is_replaced_everywhere_but_not_inside_another():
    text = "Badge 4471. 4471 left; 44710 and 0.4471 stay."
    spans = find_by_patterns(text)
    assert replace_spans(text, repeats(text, spans, bool)).text == "Badge [ID]. [ID] left; 44710 and 0.4471 stay."


def test_the_parts_of_a_name_are_joined():
    text = "Ana van der Berg Jr. and Ruiz, L. M."
    spans = [Span(0, 3, "name"), Span(12, 16, "name"), Span(25, 29, "name")]
    assert replace_spans(text, joined(text, spans)).text == "[NAME]. and [NAME]."


def test_only_a_real_title_vouches_for_a_name():
    words = read_words("Dr. Rust and mrs plum use MS Excel. A near miss today, 5 ms late. See the Dr. Then go.")
    assert [word.text for word in words if word.after_honorific] == ["Rust", "plum"]


@given(st.lists(st.sampled_from(["word ", "End. ", "\r\n", "\n\n", "x" * 400, " " * 700, "é, "]), max_size=60))
def test_chunks_are_small_and_leave_out_only_white_space(pieces):
    text = "".join(pieces)
    parts = [text[start:end] for start, end in chunks(text)]
    assert all(0 < len(part) <= CHUNK_CHARACTERS and part == part.strip() for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


def test_a_chunk_doesnt_end_between_a_title_and_its_name():
    text = "The vines look well. " * 27 + "We then saw Dr. J. Okafor about the rest of the block."
    assert [text[start:end] for start, end in chunks(text)][1].startswith("We then")

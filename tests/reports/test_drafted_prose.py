"""What a model drafts reaches the report only if the note and the record bear it out."""

import pytest
from scripted import drafted

NOTE = "2025-06-12 blk 7. botrytis on 7 clusters out of 100. 25 vines. LH 8/lf. No PM. Sulfur on Monday. thrips skipped"
GOOD = (
    "On 12 June 2025, 25 vines were examined in block 7. Botrytis was found on 7 clusters, and leafhoppers at 8 per "
    "leaf. No powdery mildew was seen. Thrips were not checked."
)
BY_CODE = (
    "Date of inspection: 2025-06-12. Block: 7. Vines examined: 25. Botrytis (7 clusters) and leafhopper (8 per leaf) "
    "were present. Powdery mildew was absent. Thrips was not checked."
)


def test_a_faithful_draft_is_kept():
    assert drafted(NOTE, GOOD) == (GOOD, [])


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("25 vines", "100 vines"),
        ("25 vines", "thirty vines"),
        ("25 vines", "25 leaves"),
        ("25 vines", "7 vines"),
        ("block 7", "block 9"),
        ("12 June", "13 June"),
        ("on 7 clusters", "on 8 clusters"),
        ("on 7 clusters", "on 25 vines"),
        ("8 per leaf", "8 per vine"),
        ("No powdery mildew", "Powdery mildew"),
        ("No powdery mildew", "No downy mildew"),
        ("were not checked", "were absent"),
        ("Botrytis was found", "Botrytis was not found"),
        ("were examined", "were not examined"),
        ("Botrytis was", "Severe botrytis was"),
        (", and leafhoppers at 8 per leaf", ""),
        ("checked.", "checked. Inspect again in one week."),
        ("checked.", "checked. Sulfur was used."),
        ("checked.", "checked. Use Movento."),
        ("checked.", "checked. The block should be examined."),
        ("checked.", "checked at 9:30."),
        ("checked.", "checked, and"),
    ],
)
def test_a_draft_with_any_invention_is_redrafted_by_code(true, false):
    assert true in GOOD
    assert drafted(NOTE, GOOD.replace(true, false)) == (BY_CODE, [])


INCIDENT = "A driver fell about 4 feet from a ladder and fractured his wrist. He was not hospitalized."


def test_a_section_from_the_note_may_quote_it():
    sentence = INCIDENT.partition(" He")[0]
    assert drafted(INCIDENT, sentence, template="incident") == (sentence, [])


def test_a_section_from_the_note_that_fails_is_redrafted_from_the_record_and_flagged():
    text, flags = drafted(INCIDENT, "A driver fell 40 feet.", "The fall involved a fracture.", template="incident")
    assert text == "The fall involved a fracture."
    assert len(flags) == 1
    assert "a number" in flags[0]
    assert "40" not in flags[0]


def test_a_sentence_that_is_announced_and_quoted_is_unwrapped_and_still_checked():
    note, announced = "He fell from a ladder and broke his wrist.", 'The sentence that says how is: "{}"'
    assert drafted(note, announced.format(note), template="incident") == (note, [])
    text, flags = drafted(note, announced.format("He fell 12 feet from a ladder."), "", template="incident")
    assert "12" not in text
    assert "had a number" in flags[0]

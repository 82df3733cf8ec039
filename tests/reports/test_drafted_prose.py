"""What a model drafts reaches the report only if the note and the record bear it out."""

import pytest
from scripted import drafted

NOTE = "2025-06-12 blk 7. botrytis on 7 clusters. 100 tags. 25 vines. LH 8/lf. No PM. Sulfur is due. thrips skipped"
GOOD = (
    "On 12 June 2025, 25 vines were examined in block 7. Botrytis was found on 7 clusters, and leafhoppers at 8 per "
    "leaf. No powdery mildew was seen. Thrips were not checked."
)
BY_CODE = (
    "Date of inspection: 2025-06-12. Block: 7. Vines examined: 25. Botrytis (7 clusters) and leafhopper (8 per leaf) "
    "were present. Powdery mildew was absent. Thrips was not checked."
)


def test_a_faithful_draft_is_kept():
    assert drafted(NOTE, GOOD) == GOOD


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
    assert drafted(NOTE, GOOD.replace(true, false)) == BY_CODE


def test_what_the_check_cannot_vouch_for_is_worded_by_code():
    assert drafted("blk 7, LH 10-15/leaf", "Block 7 was examined.") == (
        "Block: 7. Leafhopper (10 to 15 per leaf) was present."
    )


def test_a_section_from_the_note_is_its_own_sentences_whole():
    note = "It was raining. A driver fell from a ladder, about 4 feet. He fractured his wrist."
    assert drafted(note, template="incident", Copy="A driver fell from a ladder") == note.removeprefix(
        "It was raining. "
    )

"""The parts of redaction that need no model. Every person and number here is invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgespec.redaction import Span, find_by_patterns
from edgespec.redaction.chunks import CHUNK_CHARACTERS, chunks
from edgespec.redaction.names import first_names, joined, repeats, whole_name
from edgespec.redaction.numbers import unexplained_codes
from edgespec.redaction.plain_text import PlainText
from edgespec.redaction.spans import replace_spans
from edgespec.redaction.words import read_words


def is_rare(word):
    """A stand-in for the verifier's vocabulary."""
    return word.lower() in {
        "okafor",
        "ruiz",
        "weller",
        "şahin",
        "müller",
        "parmova",
        "utca",
        "kossuth",
        "kubota",
        "lille",
    }


def found(text):
    plain = PlainText(text)
    return list(plain.redaction(find_by_patterns(plain, is_rare)[0]).spans)


def with_names(text, *names):
    """The result, once the verifier has found the first mention of each of these."""
    spans = [whole_name(text, Span(text.index(name), text.index(name) + len(name), "name"), is_rare) for name in names]
    spans += list(repeats(text, spans, is_rare))
    return replace_spans(text, joined(text, [*spans, *first_names(text, spans, is_rare)])).text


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
        ("at ", "9 Mill Close, Reading RG1 2AB", ".", "address"),
        ("to ", "18 Harbour Road\nHoi An 560000\nVietnam", "\nby sea", "address"),
        ("at ", "12 Main Street", ", Monday at 9", "address"),
        ("Ana\r\n", "5 Kiln Close\r\nBath\r\nBA1 2XY", "\r\nThanks", "address"),
        ("in ", "Via Roma 12, 50123 Firenze", ".", "address"),
        ("in ", "Bahnhofstraße 3a", " today", "address"),
        ("he lives at ", "two hundred ten pine road", " near us", "address"),
        ("", "P.O. Box 12", "", "address"),
        ("Ana\n", "Flat 2\n18 Kiln Road\nSouth Mill\nYork\nYO1 7HH\nUnited Kingdom", "\nTel: none", "address"),
        ("> ", "40 Elm St\n> Suite 300\n> Gary, IN 46402", "\n> Thanks", "address"),
        ("", "7 Ash Ave.\n\n Apt. 12\n\n Perth\n\n Australia 6000", "\n\nDear Ana", "address"),
        ("at ", "12 Main Street", "\n3 vines had mildew", "address"),
        ("at ", "12 Main St", ". Mealybug was found", "address"),
        ("at ", "12 Main Street", ", Block 4", "address"),
        ("to ", "Kossuth Lajos utca 9. Apt. 4, Győr (Hungary)", " by noon", "address"),
        ("he lives at ", "Parmova 53\n1000 Ljubljana", "", "address"),
        ("to ", "Ely, CB7 4PL", " today", "address"),
        ("at ", "9 oak street apt. 4, lille 59000", " since june", "address"),
        ("", "4 Oak St\nNagoya 460-0008\nJapan", "", "address"),
        ("to ", "PSC 1234, Box 5678\nAPO AE 09012", " by air", "address"),
        ("to ", "Unit 2050 Box 4190\nDPO AP 96278", "", "address"),
        ("to ", "USS Cole\nFPO AE 09566-1285", ".", "address"),
        ("at ", "the corner of Elm Street and Vestergade", " at noon", "address"),
        ("Phone:\n", "358 0199", "\n", "phone"),
        ("", "416 55 019", " office\n", "phone"),
        ("see linkedin.example/in/", "aruiz-77", ".", "name"),
        ("staff_id=", "E4471", "&page=2", "id"),
        ("mistyped as ", "5555 5555 5555 4445", "", "id"),
        ("It is ", "078-05-1120", ".", "id"),
        ("to ", "DE89 3704 0044 0532 0130 00", " today", "id"),
        ("paid by ", "5555 5555 5555 4444", "", "id"),
        ("**Employee ID:** ", "E-1042", "", "id"),
        ("MRN ", "0048291", " 03/04/2026", "id"),
        ("passport number is ", "k four four one nine", " and", "id"),
    ],
)
def test_a_known_form_is_found_whole(before, secret, after, kind):
    assert found(before + secret + after) == [Span(len(before), len(before + secret), kind)]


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
        "At 10:30 Dr Ames came, and at 4 Dr. Ruiz left.",
        "rows one two three four five six seven",
    ],
)
def test_look_alikes_stay(text):
    assert found(text) == []


def test_what_may_be_an_address_is_left_to_the_verifier_with_all_that_would_belong_to_it():
    text = "We saw Parmova 53, Kranj, and then a Kubota 40. Tested 45 times in block 7, Kubota."
    _, outlines = find_by_patterns(PlainText(text), is_rare)
    asked = [(text[each.start : each.end], text[each.whole.start : each.whole.end]) for each in outlines]
    assert asked == [("Parmova 53", "Parmova 53, Kranj"), ("Kubota 40", "Kubota 40")]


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
    spans = found(text)
    assert replace_spans(text, repeats(text, spans, bool)).text == "Badge [ID]. [ID] left; 44710 and 0.4471 stay."


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("Ana van der Berg Jr. and Ruiz, L. M.", ["Ana", "Ruiz"], "[NAME]. and [NAME]."),
        ("Li He and Foreman, G.", ["Li", "G"], "[NAME] and [NAME]."),
        ("Joost ten Brink came on Monday", ["Joost"], "[NAME] came on Monday"),
        ("Ask Le Hoa, or de la Tour.", ["Hoa", "Tour"], "Ask [NAME], or [NAME]."),
        ("Ana K Ruiz MD saw Tom Monday", ["Ana", "Tom"], "[NAME] saw [NAME] Monday"),
        ("Ana Ruiz met Tom Weller. The Ruiz-Weller dispute", ["Ana", "Tom"], "[NAME] met [NAME]. The [NAME] dispute"),
        ("Ana Ruiz-Weller, a Ruiz-led firm, the Wellers", ["Ana"], "[NAME], a [NAME]-led firm, the [NAME]"),
        ("Ana Ruiz: x.example/ana-ruiz-7?a=banana", ["Ana"], "[NAME]: x.example/[NAME]-7?a=banana"),
        ("Ana Ruiz, aruiz7, #TeamRuiz, ruiz_cv.pdf", ["Ana"], "[NAME], [NAME]7, #[NAME], [NAME]_cv.pdf"),
        ("Şahin Müller, x.example/sahin.mueller", ["Şahin"], "[NAME], x.example/[NAME].[NAME]"),
        ("Mark Hill, x.example/markhill, x.example/market", ["Mark"], "[NAME], x.example/[NAME], x.example/market"),
    ],
)
def test_a_name_is_replaced_whole_wherever_it_recurs(text, names, expected):
    assert with_names(text, *names) == expected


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


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Ruiz left, and so did Okafor Ruiz.", "[NAME] left, and so did [NAME]."),
        ("Ruiz left, and so did Welder Ruiz.", "[NAME] left, and so did Welder [NAME]."),
        ("Ruiz left in the Kubota. Ruiz is back.", "[NAME] left in the Kubota. [NAME] is back."),
    ],
)
def test_an_unusual_word_before_a_name_goes_with_it(source, expected):
    assert with_names(source, "Ruiz") == expected

"""Numbers, dates and terms, as people write and say them."""

import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgespec.reports.language.dates import AmbiguousDate, find_dates, parse_date
from edgespec.reports.language.numerals import find_numerals
from edgespec.reports.language.terms import TermFinder
from edgespec.reports.language.words import Words


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,200 and 2,5 and .5 and 3.25", [1200, 2.5, 0.5, 3.25]),
        ("two hundred and ten, a dozen, half a dozen, two dozen", [210, 12, 6, 24]),
        ("twenty-eight, two and a half, three point five, one oh five", [28, 2.5, 3.5, 105]),
        ("thirteen one three", [13]),
        ("one thousand two hundred and six", [1206]),
        ("soil was -2, rows 14-19", [-2, 14, 19]),
        ("- 3 vines\n-4 vines", [3, 4]),
        ("serial 12345678901234567890, 5 m²", [5]),
    ],
)
def test_numbers(text, values):
    assert [numeral.value for numeral in find_numerals(Words(text))] == values


@pytest.mark.parametrize(
    "text",
    [
        *("2025-06-23", "2025/6/23", "23.06.2025", "6/23/25", "23/6/2025", "20250623", "23-Jun-2025", "23JUN25"),
        *("June 23rd, 2025", "23 June 2025", "Mon 23 Jun '25", "2025-Jun-23", "23 de junio de 2025"),
        *("2025-06-23T09:29:12.762-04:00", "6/23/2025 9:05 PM"),
        "the twenty third of june twenty twenty five",
        "june twenty third two thousand and twenty five",
        "june twenty second no sorry twenty third twenty twenty five",
        "june twenty third twenty twenty four I mean twenty twenty five",
    ],
)
def test_dates(text):
    assert parse_date(text, None) == datetime.date(2025, 6, 23)


@pytest.mark.parametrize("text", ["June 23", "2025-02-30", "we may go", "due 2025-06-23 or so", "1.2.3", ""])
def test_no_date_is_made_up(text):
    assert parse_date(text, None) is None


def test_the_order_of_day_and_month_is_never_guessed_silently():
    with pytest.raises(AmbiguousDate, match="2025-03-04 or 2025-04-03"):
        parse_date("3/4/2025", None)
    assert parse_date("3/4/2025", "day-first").month == 4
    assert parse_date("3/4/2025", "month-first").month == 3


def test_a_number_before_a_date_is_not_its_day():
    assert [dated.date for dated in find_dates(Words("block 7 June 12 2025"), None)] == [datetime.date(2025, 6, 12)]


@given(
    st.dates(datetime.date(1970, 1, 1), datetime.date(2069, 1, 1)),
    st.sampled_from(["%F", "%d %b %Y", "%B %d, %Y", "%d/%m/%y"]),
)
def test_any_date_is_read_back(date, layout):
    assert parse_date(date.strftime(layout), "day-first") == date


FINDER = TermFinder(
    [
        ("mealybug", "pest"),
        ("vine mealybug", "pest"),
        ("mealybug destroyer", "friend"),
        ("LH", "hopper"),
        ("thrips", "thrips"),
    ]
)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (
            "Mealy-bugs, mealiebugs and mealybgus",
            [("Mealy-bugs", "pest"), ("mealiebugs", "pest"), ("mealybgus", "pest")],
        ),
        ("mealybug destroyers", [("mealybug destroyers", "friend")]),
        ("20 vines mealybug", [("mealybug", "pest")]),
        ("l h again", [("l h", "hopper")]),
        ("two trips, three things", []),
    ],
)
def test_terms(text, found):
    words = Words(text)
    assert [(words.quote(mention.span), *mention.meanings) for mention in FINDER.find(words)] == found

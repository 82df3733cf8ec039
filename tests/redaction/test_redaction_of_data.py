"""Tables and JSON lose their identifiers and keep their form. Every person and number here is invented."""

import csv
import io
import json
from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgespec.redaction import redact
from edgespec.redaction.questions import Answer, Questions

PEOPLE = {"Şahin", "Priya", "Ana Ruiz", "Vogt", "Koch"}


@pytest.fixture
def redacted(load):
    """With a verifier that knows PEOPLE and nothing else."""

    def ask(questions, term, following=""):
        odds = dict.fromkeys(("address", "ID", "phone", "job", "word", "place"), -9.0)
        return Answer(odds | {"person": 9.0 if term in PEOPLE else -9.0}, 9.0 if term == "Ana" else -9.0)

    engine = load(draft="none")
    with (
        mock.patch.multiple(Questions, ask=ask, prepare=mock.DEFAULT),
        mock.patch("edgespec.redaction.is_rare", lambda scorer, word: word in PEOPLE),
    ):
        yield lambda text: redact(engine, text).text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "name,age,phone,ssn\nBo Hill,34,5550142,078051120\nMay Day,61,n/a,\n",
            "name,age,phone,ssn\n[NAME],34,[PHONE],[ID]\n[NAME],61,n/a,\n",
        ),
        (
            "row,staff_id,passport\r\n1,17,K4419\r\n17,18,552019384",
            "row,staff_id,passport\r\n1,[ID],[ID]\r\n17,[ID],[ID]",
        ),
        (
            '"Last Name";"Home address";City;part_no\n"Hill; ""Bo"" Jr";"4 Oak\nTop floor";Ely;4471902\n',
            '"Last Name";"Home address";City;part_no\n"[NAME]";"[ADDRESS]";[ADDRESS];4471902\n',
        ),
        (
            "city\tpest name\tBadge #\nEly\tthrips\t41\n\nEly\tmites\t42",
            "city\tpest name\tBadge #\nEly\tthrips\t[ID]\n\nEly\tmites\t[ID]",
        ),
        (
            "Crew:\n\n| Name | Tel. | kg |\n|---|---|---|\n| Bo | 55 0142 | 4500 |\n\nBo left.",
            "Crew:\n\n| Name | Tel. | kg |\n|---|---|---|\n| [NAME] | [PHONE] | 4500 |\n\n[NAME] left.",
        ),
        ("name     mobile\nBo Hill  550142", "name     mobile\n[NAME]  [PHONE]"),
        ("name, age, ssn\nBo, 4, 078051120", "name, age, ssn\n[NAME], 4, [ID]"),
        ("Name,Bo Hill\nAge,34\nPassport,K4419", "Name,[NAME]\nAge,34\nPassport,[ID]"),
        ("1,12 Oak St,Ely\n2,14 Elm St,Bath", "1,[ADDRESS],[ADDRESS]\n2,[ADDRESS],[ADDRESS]"),
        ("passport\nK44\n552019384\n", "passport\n[ID]\n[ID]\n"),
        ('[["name", "kg", "ssn"], ["Bo", 4, 78051120]]', '[["name", "kg", "ssn"], ["[NAME]", 4, "[ID]"]]'),
        ("staff_id: 17\n<staffId>4471</staffId>", "staff_id: [ID]\n<staffId>[ID]</staffId>"),
        ("shift,Priya,Ana Ruiz\nearly,8,0", "shift,[NAME],[NAME]\nearly,8,0"),
        ("picked;kg\nVogt;1\nKoch;2\nWinter;3", "picked;kg\n[NAME];1\n[NAME];2\n[NAME];3"),
        ("name,unit_price\nBo Price,4", "name,unit_price\n[NAME],4"),
        ("Thanks, my name\nis short, as you say", "Thanks, my name\nis short, as you say"),
        (
            r'{"a": "Met \u015eahin.\nPriya \"left\" \ud83d\ude00"}',
            r'{"a": "Met [NAME].\n[NAME] \"left\" \ud83d\ude00"}',
        ),
        (r'"x\nPriya"', r'"x\n[NAME]"'),
        (
            '{"phone": 4155550133, "age": 34, "ssn": null, "staffIds": [7, "A8"]}',
            '{"phone": "[PHONE]", "age": 34, "ssn": null, "staffIds": ["[ID]", "[ID]"]}',
        ),
        (
            '{"name": {"first": "Bo"}, "pump": {"id": 41}, "address": {"line1": "The Oaks", "city": "Ely"}}',
            '{"name": {"first": "[NAME]"}, "pump": {"id": 41}, "address": {"line1": "[ADDRESS]", "city": "[ADDRESS]"}}',
        ),
        ('{"Priya": 3}\n{"type": "passport", "value": "K44"}', '{"[NAME]": 3}\n{"type": "passport", "value": "[ID]"}'),
        ('got {"mrn": 12} 415-555-0133, {"mrn": "4', 'got {"mrn": "[ID]"} [PHONE], {"mrn": "4'),
        ("Şahin: x.example/?q=%C5%9Eahin%20cv", "[NAME]: x.example/?q=[NAME]%20cv"),
    ],
)
def test_identifiers_go_and_the_form_stays(redacted, source, expected):
    assert redacted(source) == expected


KEYS = st.sampled_from(["name", "phone", "staff_id", "address", "note", "kg"])
PIECES = ["Ana Ruiz", "Şahin", "12 Oak St", "415-555-0133", "😀", *'\n\\",;|{}[] 7']
VALUES = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
AT_RANDOM = settings(max_examples=25, suppress_health_check=list(HealthCheck))


def test_json_keeps_its_shape_whatever_the_verifier_says(load):
    def shape(value):
        return list(map(shape, value)) if isinstance(value, list | tuple) else None

    engine = load(draft="none")
    values = st.recursive(
        VALUES | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=5
    )

    @AT_RANDOM
    @given(st.dictionaries(KEYS, values, min_size=1), st.booleans(), st.sampled_from([None, 1]))
    def holds(data, escaped, indent):
        source = json.dumps(data, ensure_ascii=escaped, indent=indent)
        before, after = (json.loads(text, object_pairs_hook=list) for text in (source, redact(engine, source).text))
        assert shape(after) == shape(before)

    holds()


def test_a_table_keeps_its_shape_whatever_the_verifier_says(load):
    engine = load(draft="none")

    @AT_RANDOM
    @given(st.lists(st.tuples(VALUES, VALUES, VALUES), min_size=1, max_size=3), st.sampled_from(",;\t|"))
    def holds(rows, delimiter):
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter).writerows([("name", "note", "address"), *rows])
        result = io.StringIO(redact(engine, file.getvalue()).text, newline="")
        assert list(map(len, csv.reader(result, delimiter=delimiter))) == [3] * (len(rows) + 1)

    holds()

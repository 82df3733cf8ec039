"""Reports and redaction over HTTP, and the routes behind the page."""

import copy
import dataclasses
import json

import pytest
from serving import NOTE, events_of, refusal

import edgespec


@pytest.fixture(scope="module")
def events(served):
    return events_of(served.post("/page/write", {"note": NOTE}))


@pytest.fixture
def content(events):
    return copy.deepcopy(events[-1]["content"])


def test_a_report_is_the_librarys(served, load, events):
    expected = edgespec.write_report(load(draft="none"), NOTE, id=4, given={"block": "North"}).as_json()
    assert served.post("/v1/reports", {"note": NOTE, "id": 4, "given": {"block": "North"}}).json() == expected
    assert events[-1]["content"]["record"] == expected["record"] | {"block": "7"}


def test_a_redaction_is_the_librarys(served, load):
    text = "Write to imre@vines.example today."
    expected = dataclasses.asdict(edgespec.redact(load(draft="none"), text))
    assert served.post("/v1/redactions", {"text": text}).json() == json.loads(json.dumps(expected))
    assert "[EMAIL]" in expected["text"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"note": " "}, 400),
        ({"note": NOTE, "given": {"colour": "red"}}, 400),
        ({"note": NOTE, "given": {"block": ["7"]}}, 400),
        ({"note": NOTE, "format": "docx"}, 400),
        ({"note": NOTE, "model": "other"}, 404),
        ({"note": NOTE, "template": "docs/examples/hive-inspection.toml"}, 404),
    ],
    ids=["empty", "field", "value", "option", "model", "path"],
)
def test_a_bad_report_request_is_refused(served, body, status):
    assert refusal(served.post("/v1/reports", body))[0] == status


def test_the_operator_chooses_the_templates(served, serve, pytestconfig):
    assert served.http.get("/v1/templates").json()["data"][0]["id"] == "pest-scouting"
    own = serve(templates=[str(pytestconfig.rootpath / "docs/examples/hive-inspection.toml")], draft="none")
    assert [one["id"] for one in own.http.get("/v1/templates").json()["data"]] == ["hive-inspection"]
    assert refusal(own.post("/v1/reports", {"note": NOTE, "template": "incident"})) == (404, "template_not_found")


def test_values_arrive_before_the_draft_and_the_report(events):
    kinds = [event["event"] for event in events]
    assert kinds.index("values") < kinds.index("draft") < kinds.index("piece") < kinds.index("report") == len(kinds) - 1
    views = [event["view"] for event in events if "view" in event]
    filled = [sum(row["value"] is not None for group in view["groups"] for row in group["rows"]) for view in views]
    assert filled == sorted(filled)
    assert filled[0] == 0 < filled[1] < filled[-1]
    assert events[-1]["content"]["speed"]["drafted"] > 0


@pytest.mark.parametrize(
    "change",
    [{"block": 7}, {"vines_checked": "20"}, {"findings": [{}]}, {"findings": None}, {"not_checked": [1]}, {"x": 1}],
    ids=str,
)
def test_a_record_that_could_not_be_shown_again_is_not_saved(served, content, change):
    content["record"] |= change
    assert refusal(served.post("/page/save", {"content": content, "revision": 0}))[0] == 400
    assert served.http.get("/page/saved").json()["reports"] == []


def test_a_report_outlives_its_template(serve, content):
    serve(draft="none").post("/page/save", {"content": content, "revision": 0}).raise_for_status()
    later = serve(templates=["incident"], draft="none")
    assert later.post("/page/open", {"id": content["id"]}).json()["content"] == content
    change = {"content": content, "action": "set", "path": "block", "values": {"value": "=1+1"}}
    corrected = later.post("/page/correct", change).json()["content"]
    assert later.post("/page/save", {"content": corrected, "revision": 1}).json()["revision"] == 2
    sheet = later.post("/page/export-saved", {"template": content["template"], "format": "csv"}).text.splitlines()
    assert (len(sheet), sheet[1].split(",")[2]) == (2, "'=1+1")


def test_with_no_usable_store_a_report_can_still_be_exported(serve, home, content):
    served = serve(draft="none")
    home.mkdir(exist_ok=True)
    (home / "reports").write_text("in the way")
    assert refusal(served.post("/page/save", {"content": content, "revision": 0})) == (503, "store_unusable")
    assert served.post("/page/export", {"content": content, "format": "docx"}).content.startswith(b"PK")

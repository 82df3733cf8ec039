"""Reports and redaction over HTTP, and the routes behind the page."""

import copy
import dataclasses
import json

import pytest
from serving import NOTE, events_of, refusal, until

import edgespec
from edgespec.reports.stored.report import StoredReport
from edgespec.server.field.changes import Change, with_changes

from support.echoing_writer import write_report


@pytest.fixture(scope="module")
def events(served):
    return events_of(served.post("/page/write", {"note": NOTE}))


@pytest.fixture
def content(events):
    return copy.deepcopy(events[-1]["content"])


def test_a_report_is_the_librarys(served, load, events):
    expected = edgespec.write_report(load(draft="none"), NOTE, id=4, given={"block": "North"}).as_json()
    assert served.post("/v1/reports", {"note": NOTE, "id": 4, "given": {"block": "North"}}).json() == expected
    assert events[-1]["content"]["readings"][0]["report"]["record"] == expected["record"] | {
        "block": "7",
        "other_remarks": [],
    }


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
        ({"note": NOTE, "today": "yesterday"}, 400),
        ({"note": NOTE, "format": "docx"}, 400),
        ({"note": NOTE, "model": "other"}, 404),
        ({"note": NOTE, "template": "docs/examples/hive-inspection.toml"}, 404),
    ],
    ids=["empty", "field", "value", "day", "option", "model", "path"],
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
    assert filled[0] == 0 < filled[kinds.index("draft") - 1] == filled[-1]
    assert events[-1]["view"]["speed"]["drafted"] > 0


@pytest.mark.parametrize(
    "change",
    [{"block": 7}, {"vines_checked": "20"}, {"findings": [{}]}, {"findings": None}, {"not_checked": [1]}, {"x": 1}],
    ids=str,
)
def test_a_record_that_could_not_be_shown_again_is_not_saved(served, content, change):
    content["readings"][0]["report"]["record"] |= change
    assert refusal(served.post("/page/save", {"content": content}))[0] == 400
    assert served.post("/page/list", {}).json()["reports"] == []


def test_a_report_outlives_its_template(serve, content):
    serve(draft="none").post("/page/save", {"content": content}).raise_for_status()
    later = serve(templates=["incident"], draft="none")
    assert later.post("/page/open", {"key": content["key"]}).json()["content"] == content
    change = {"content": content, "changes": [{"action": "set", "path": "block", "values": {"value": "=1+1"}}]}
    corrected = later.post("/page/correct", change).json()["content"]
    assert later.post("/page/save", {"content": corrected}).json()["content"] == corrected
    sheet = later.post("/page/export-saved", {"template": "pest-scouting", "format": "csv"}).text.splitlines()
    assert (len(sheet), sheet[1].split(",")[2]) == (2, "'=1+1")


def test_a_save_can_be_repeated_and_one_of_a_deleted_report_says_so(serve, content):
    served = serve(draft="none")
    change = {"content": content, "changes": [{"action": "set", "path": "block", "values": {"value": "8"}}]}
    for sent in (content, served.post("/page/correct", change).json()["content"], content):
        saved = served.post("/page/save", {"content": sent}).json()["content"]
    assert [one["heading"][:7] for one in served.post("/page/list", {}).json()["reports"]] == ["Block 8"]
    assert refusal(served.post("/page/delete", {"content": content})) == (409, "report_changed")
    served.post("/page/delete", {"content": saved}).raise_for_status()
    assert refusal(served.post("/page/save", {"content": saved})) == (410, "report_deleted")


def test_a_deleted_report_leaves_the_backup_too(serve, home, content):
    served, backup = serve(draft="none"), home / "reports/backup.sqlite"
    served.post("/page/save", {"content": content}).raise_for_status()
    until(lambda: backup.exists() and b"blk 7 Chard" in backup.read_bytes())
    served.post("/page/delete", {"content": content}).raise_for_status()
    until(lambda: b"blk 7 Chard" not in backup.read_bytes())
    refused = served.post("/page/export-saved", {"keys": [content["key"]], "format": "csv"})
    assert refusal(refused) == (404, "report_not_found")


@pytest.mark.parametrize(
    ("note", "added", "expected"),
    [
        ("no thrips", {"name": "Thrip"}, [("thrips", "present", None)]),
        ("skipped thrips", {"name": "thrips", "count": "2", "unit": "vines"}, [("thrips", "present", 2)]),
        ("thrips on 3 vines", {"name": "thrips", "status": "absent"}, [("thrips", "absent", None)]),
        ("thrips on 3 vines", {"name": "thrips", "count": "5", "unit": "vines"}, [("thrips", "present", 5)]),
        (
            "thrips on 3 vines",
            {"name": "thrips", "count": "5", "unit": "per leaf"},
            [("thrips", "present", 3), ("thrips", "present", 5)],
        ),
        (
            "thrips on 3 vines",
            {"name": "thrips", "status": "absent", "stage": "adults"},
            [("thrips", "present", 3), ("thrips", "absent", None)],
        ),
    ],
    ids=["absent", "not checked", "present", "counted again", "another unit", "another stage"],
)
def test_an_added_finding_replaces_only_what_it_repeats_or_contradicts(served, note, added, expected):
    stored = StoredReport.new(write_report(None, note, served.service.template(None)))
    record = with_changes(stored, [Change(action="set", path="findings", values=added)]).report.record
    assert [(one["pest"], one["status"], one["count"]) for one in record["findings"]] == expected
    assert record["not_checked"] == []


def test_the_page_shows_and_corrects_parts_and_actions(served):
    report = write_report(None, "block 3: VMB on 4 vines, sprayed oil. block 5: no VMB", served.service.template(None))
    change = {"action": "set", "part": 2, "path": "findings.0", "values": {"status": "present", "stage": "eggs"}}
    view = served.post("/page/correct", {"content": StoredReport.new(report).as_json(), "changes": [change]}).json()[
        "view"
    ]
    values = {group["title"]: [row["value"] for row in group["rows"]] for group in view["groups"]}
    assert (values["Block 3: Findings"], values["Block 5: Findings"]) == (
        ["present, 4 vines"],
        ["present; stage: eggs"],
    )
    assert values["Block 3: Actions"] == ["sprayed oil"]


def test_an_unsaved_report_that_the_release_left_in_a_browser_can_be_saved(serve):
    record = dict.fromkeys(("date", "block", "variety", "vines_checked", "follow_up")) | {
        "findings": [],
        "not_checked": [],
    }
    old = {
        "id": "0123456789ab",
        "written": "2026-06-12T10:00:00+00:00",
        "template": "gone",
        "note": "Fine.",
        "record": record,
    }
    assert serve(draft="none").post("/page/save", {"content": old}).json()["view"]["note"] == "Fine."


def test_with_no_usable_store_a_report_can_still_be_exported(serve, home, content):
    served = serve(draft="none")
    home.mkdir(exist_ok=True)
    (home / "reports").write_text("in the way")
    assert refusal(served.post("/page/save", {"content": content})) == (503, "store_unusable")
    assert served.post("/page/export", {"content": content, "format": "docx"}).content.startswith(b"PK")

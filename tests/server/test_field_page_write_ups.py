"""Write-ups of saved reports on the field page. The model copies each passage, but garbles one about a gate."""

import threading

import pytest
from selenium.webdriver import Keys
from serving import events_of, refusal, saved_report, until

from edgespec.reports.stored.store import ReportStore
from edgespec.reports.writeup.author import Author
from edgespec.server.field import write_ups

MARKUP = "<img src=x onerror=document.title='run'>"
NOTES = {
    "7": f"LH at 22 per leaf {MARKUP}",
    "8": "no thrips. The gate is broken.",
    "9": "no thrips. The pump is leaking.",
    "10": "thrips on 3 vines. The fence is broken.",
}


@pytest.fixture
def drafted(monkeypatch, home):
    """The passages that the model was asked to retell."""
    passages = []

    def write(author, passage, question, words):
        passages.append(passage)
        return "The 44 gates were fixed." if "gate" in passage else passage

    monkeypatch.setattr(Author, "_write", write)
    monkeypatch.setattr(Author, "_choose", lambda author, passage, question, answers: [0.3] * len(answers))
    ReportStore.of_home(home).merge(saved_report(note, "2026-06-12", block) for block, note in NOTES.items())
    return passages


def ask_for(page, instruction):
    page.tap("#write-up")
    page.fill("#instruction", instruction)
    page.choose("Write")


def test_a_selection_is_written_up_checked_edited_and_exported(page, scripted, drafted):
    page.open(scripted().url).tap("#tab-saved")
    for block in "789":
        page.tap(f"[aria-label='Tick Block {block}']")
    ask_for(page, "an e-mail to Ana")
    page.wait_for("1 sentence to check", "#write-up-text")
    assert ("Ana," in page.text("#write-up-text"), "fence" in page.text("#write-up-text")) == (True, False)

    page.tap(".sentence", "threshold")
    page.wait_for("From 1 note", "dialog")
    assert (NOTES["7"] in page.text("dialog"), "pump" in page.text("dialog"), page.all("img")) == (True, False, [])
    page.choose("Close")
    page.tap("#export-write-up")
    page.wait_for("still has 1 warning", "dialog")
    page.choose("Cancel")
    page.tap(".sentence.flagged")
    page.wait_for(NOTES["8"], "dialog")
    page.choose("Confirm")
    until(lambda: "CHECK" not in page.text("#write-up-text"))

    page.tap(".sentence", "pump")
    page.choose("Edit")
    page.one("#write-up-editor")
    page.driver.switch_to.active_element.send_keys(f"Tom mended the pump {MARKUP}")
    page.driver.refresh()
    assert "Tom mended" in page.value("#write-up-editor")
    page.tap("#edit-write-up", "Done")
    page.wait_for(f"Tom mended the pump {MARKUP}", "#write-up-text")
    assert ([one.text for one in page.all(".sentence") if "pump" in one.text], page.all("img")) == ([], [])
    assert page.fits_the_screen()

    page.tap("#export-write-up")
    page.wait_for("Export this write-up", "dialog")
    assert "warning" not in page.text("dialog")
    page.choose("Web page")
    exported = page.downloaded("html").decode()
    wanted = "Tom mended the pump &lt;img", "gate is broken", "Sources"
    assert [words for words in wanted if words not in exported] == []
    assert [words for words in ("<img", "is leaking", "CHECK") if words in exported] == []
    text = page.text("#write-up-text .card")
    page.tap("#export-write-up")
    page.choose("Copy the text")
    page.tap("#tab-note")
    page.one("#note").send_keys(Keys.CONTROL, "v")
    assert page.value("#note") == text


def test_a_write_up_that_is_cut_off_goes_on_and_a_second_keeps_the_first(page, scripted, drafted, monkeypatch):
    reached, released, write = threading.Event(), threading.Event(), Author._write

    def slow(author, passage, *rest):
        if "pump" in passage:
            reached.set()
            assert released.wait(120)
        return write(author, passage, *rest)

    monkeypatch.setattr(Author, "_write", slow)
    page.open((served := scripted()).url).tap("#tab-saved")
    ask_for(page, "a handover")
    try:
        assert reached.wait(60)
        page.wait_for("Writing: ", "#write-up-text")
        page.driver.refresh()
        page.wait_for("stopped before the end", "#write-up-text")
        until(lambda: not served.worker.jobs)
    finally:
        released.set()
    page.tap("#resume-write-up")
    page.wait_for("fence is broken", "#write-up-text")
    assert [sum(word in passage for passage in drafted) for word in ("pump", "fence")] == [1, 1]

    page.tap("#tab-saved")
    ask_for(page, "a summary")
    page.tap("#discard-write-up")
    page.choose("Discard")
    page.tap("#unsaved .row", "a handover")
    page.wait_for("fence is broken", "#write-up-text")


def test_equal_sentences_never_show_each_others_notes_alone(page, served):
    page.open(served.url)
    script = """
    const [text, sentences, done] = arguments;
    import(new URL("sentences.js", document.querySelector("script").src))
      .then(({ pieces }) => pieces(text, sentences).filter((one) => one.sentence))
      .then((found) => done(found.map((one) => one.sentence.positions)));
    """
    said = [{"text": text, "positions": [at]} for at, text in enumerate(["Dry (a).", "Dry (a). Hot.", "Dry (a)."])]
    texts = "Dry (a). Dry (a). Hot. Dry (a).", "Dry (a). Hot. Dry (a).", "Wet (a)."
    found = [page.driver.execute_async_script(script, text, said) for text in texts]
    assert found == [[[0], [1], [2]], [[1], [0, 2]], []]


def test_what_cannot_be_written_up_or_exported_is_refused(scripted, drafted, monkeypatch):
    served = scripted()
    content = events_of(served.post("/page/write-up", {"instruction": "a summary", "search": "pump"}))[-1]["content"]
    export = {"content": content, "ids": ["a1"], "format": "txt"}
    assert served.post("/page/export-write-up", export).text == content["text"] + "\n"
    for fault in ({"ids": []}, {"format": "csv"}, {"content": {}}, {"content": content | {"text": " "}}):
        assert refusal(served.post("/page/export-write-up", export | fault))[0] == 400
    assert refusal(served.post("/page/write-up", {"instruction": " "}))[0] == 400
    assert refusal(served.post("/page/write-up", {"instruction": "a summary", "search": "zebra"}))[0] == 404
    monkeypatch.setattr(write_ups, "MOST_REPORTS", 3)
    assert "3 reports at most" in served.post("/page/write-up", {"instruction": "a summary"}).text

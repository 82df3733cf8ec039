import json
import sys

from click.testing import CliRunner

from edgespec.cli.models import list_models, progress_bars, pull, rm

from support.tiny_checkpoints import write_checkpoint


def test_pull_list_and_rm(home, tmp_path):
    def run(command, *arguments):
        return CliRunner().invoke(command, arguments, catch_exceptions=False)

    assert json.loads(run(list_models, "--json").stdout) == []
    assert run(list_models).stdout == ""

    pulled = run(pull, f"{write_checkpoint(tmp_path / 'tiny')}:q8_0")
    assert pulled.stdout.startswith("tiny:q8_0 is ready")
    assert "Converting tiny:q8_0: 100%" in pulled.stderr
    (path,) = home.rglob("*.gguf")
    listed = json.loads(run(list_models, "--json").stdout)
    assert listed == [{"name": "tiny:q8_0", "path": str(path), "bytes": path.stat().st_size, "held_by": None}]
    assert run(list_models).stdout.split()[0] == "tiny:q8_0"

    assert run(rm, "tiny").stdout.startswith("Removed tiny:q8_0")
    assert not path.exists()


def test_progress_in_a_log_is_a_few_plain_lines(capsys):
    with progress_bars() as progress:
        progress("Waiting", 0, 0)
        for done in range(4001):
            progress("Copying", done, 4000)
    expected = ["Waiting", *(f"Copying: {percent}% of 4 kB" for percent in (0, 25, 50, 75, 100))]
    assert capsys.readouterr().err.splitlines() == expected


def test_progress_on_a_terminal_is_drawn_only_once_reported(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress_bars():
        assert capsys.readouterr() == ("", "")
    with progress_bars() as progress:
        progress("Waiting", 0, 0)
        progress("Copying [a]", 4000, 4000)
    output = capsys.readouterr()
    assert output.out == ""
    assert all(text in output.err for text in ("Waiting", "Copying [a]", "4.0/4.0 kB"))

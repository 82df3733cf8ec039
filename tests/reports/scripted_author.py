"""Write-ups by a model that says only what a test tells it to."""

import contextlib
import functools
import types

import scripted

import edgespec
from edgespec.errors import Cancelled
from edgespec.reports import writer
from edgespec.reports.writeup import writer as write_up_writer
from edgespec.reports.writeup.author import Author
from edgespec.system.home import home_folder


class Model(contextlib.AbstractContextManager):
    """It stands for the engine. `says` maps words of a passage to its drafts, in turn. Other passages it copies."""

    def __init__(self, monkeypatch):
        self.says, self.read, self.drafted, self.loads = {}, [], [], 0
        self.core = types.SimpleNamespace(config=types.SimpleNamespace(home=home_folder()))
        model = self

        class ScriptedAuthor(Author):
            def is_common_word(self, word):
                return True

            def _choose(self, passage, question, answers):
                return [1 / len(answers)] * len(answers)

            def _write(self, passage, question, pattern):
                model.drafted.append(passage)
                drafts = next((drafts for key, drafts in model.says.items() if key in passage), [passage])
                return drafts[min(model.drafted.count(passage), len(drafts)) - 1]

        def write_report(engine, note, template, *, given, today, **_):
            self.read.append(note)
            return scripted.read(note, template, today, given=given)

        def load(**_):
            self.loads += 1
            return self

        monkeypatch.setattr(write_up_writer, "Author", ScriptedAuthor)
        monkeypatch.setattr(writer, "write_report", write_report)
        monkeypatch.setattr(edgespec, "load", functools.wraps(edgespec.load)(load))

    def __exit__(self, *error):
        pass

    def scorer(self, cancel=None):
        def raise_if_cancelled():
            if cancel and cancel.is_set():
                raise Cancelled("the work was cancelled")

        return types.SimpleNamespace(
            backend=types.SimpleNamespace(identity="one"), raise_if_cancelled=raise_if_cancelled
        )

    def write(self, instruction, notes, *rest, **options):
        self.read, self.drafted = [], []
        return edgespec.write_up(self, instruction, notes, *rest, **options)

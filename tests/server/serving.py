"""A real server on a loopback port, in this process."""

import contextlib
import dataclasses
import http.client
import json
import socket
import threading
import time

import httpx
import openai

import edgespec
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.store import ReportStore
from edgespec.reports.template_file import load_template
from edgespec.server.access import Access
from edgespec.server.app import make_app
from edgespec.server.models import ServedModels
from edgespec.server.running import Server, bind, resolve, url_of
from edgespec.server.service import Service, served_templates
from edgespec.server.worker import Worker

from support.echoing_writer import write_report

# Invented, like every note in these tests.
NOTE = "2025-06-12 blk 7 Chard, checked 20 vines. LH 18/lf. VMB on 3 vines. No PM. Recheck 7d"


def chat(text="Name a pest.", **options):
    return {"model": "tiny", "messages": [{"role": "user", "content": text}], "max_tokens": 12} | options


def until(condition, seconds=60):
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause := min(0.2, 1.5 * pause))
    return found


def events_of(response):
    frames = [frame.removeprefix("data: ") for frame in response.text.split("\n\n")]
    assert frames[-2:] == ["[DONE]", ""]
    return [json.loads(frame) for frame in frames[:-2]]


def refusal(response):
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return response.status_code, error["code"]


class Served:
    def __init__(self, service, server, listener, key):
        self.service, self.server, self.worker = service, server, service.worker
        self.engine = service.models.loaded.engine
        self.url, self.port = url_of(listener), listener.getsockname()[1]
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60, verify=False)
        self.key = key

    def stop(self):
        self.server.stop()
        self.thread.join(60)

    def sdk(self, key=None):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key or self.key or "unused", max_retries=0)

    def post(self, path, body, **options):
        return self.http.post(path, json=body, **options)

    def chat(self, *text, **options):
        return self.post("/v1/chat/completions", chat(*text, **options))

    def begin(self, path, body):
        """Send a request, and leave its answer unread."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("POST", path, json.dumps(body))
        return connection

    def raw(self, request):
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as connection:
            connection.sendall(request)
            return int(connection.makefile("rb").readline().split()[1])

    @contextlib.contextmanager
    def held(self, after=0):
        """Hold the verifier in a pass, after letting some through. Yields a list that grows with each pass."""
        backend, passes, released = self.engine.scorer().backend, [], threading.Event()

        def waiting(original):
            def run(*arguments):
                passes.append(original)
                assert len(passes) <= after or released.wait(60)
                return original(*arguments)

            return run

        backend.feed, backend.verify = waiting(backend.feed), waiting(backend.verify)
        try:
            yield passes
        finally:
            released.set()
            until(lambda: not self.worker.jobs)
            if not self.server.should_exit:
                self.chat(max_tokens=1)  # behind the held job, so that is over
            del backend.feed, backend.verify


@contextlib.contextmanager
def serving(model, home, *, queue=8, key=None, hosts=(), origins=(), templates=(), port=0, **options):
    with (
        edgespec.load(model, home=home, threads=1, offline=True, **options) as engine,
        bind(resolve("127.0.0.1", port)) as listener,
    ):
        models = ServedModels(engine, options | {"threads": 1})
        service = Service(models, served_templates(templates), Worker(queue))
        access, ready = Access("127.0.0.1", "127.0.0.1", key, hosts, origins), threading.Event()
        server = Server(make_app(service, ReportStore.of_home(home), access), service)
        served = Served(service, server, listener, key)
        served.thread = threading.Thread(target=server.work, args=[listener, ready.set], daemon=True)
        served.thread.start()
        try:
            assert ready.wait(60)
            yield served
        finally:
            served.http.close()
            served.stop()


def saved_report(note, day, block):
    report = write_report(None, note, load_template("pest-scouting"), given={"date": day, "block": block})
    stored = StoredReport.new(report)
    return StoredReport.of(dataclasses.replace(stored.reading, report=dataclasses.replace(report, id=stored.key)))

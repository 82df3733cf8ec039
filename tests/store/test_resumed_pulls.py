import os
import shutil
import signal

import numpy as np
import pytest

from edgespec.errors import EdgespecError
from edgespec.store import ModelStore
from edgespec.store import hub as hub_client
from edgespec.system.cache import Cache, cached_files

from support.commands import finish, start
from support.mock_hub import hub_fixture  # noqa: F401
from support.tiny_checkpoints import write_checkpoint

KILLED = """
import os, signal, sys
from edgespec.store import ModelStore
from edgespec.system.home import home_folder
def progress(stage, done, total):
    if done >= total * 2 // 3:
        os.kill(os.getpid(), signal.SIGKILL)
ModelStore(home_folder()).pull("Acme/Tiny", progress)
"""


@pytest.fixture
def store(home, monkeypatch):
    monkeypatch.setattr(hub_client, "_FIRST_WAIT_SECONDS", 0)
    return ModelStore(home)


@pytest.fixture
def content(hub, tiny):
    hub.repositories["Acme/Tiny"] = {"Tiny-Q4_0.gguf": tiny().read_bytes()}
    return tiny().read_bytes()


def kept(home):
    return list(home.glob("models/v1/downloads/*"))


def interrupt(store, hub, model="Acme/Tiny", stage="Downloading"):
    def progress(current, *_):
        if current.startswith(stage):
            raise KeyboardInterrupt

    hub.cuts = [0.5] if stage == "Downloading" else []
    with pytest.raises(KeyboardInterrupt):
        store.pull(model, progress)


def test_a_pull_killed_at_two_thirds_resumes(store, home, hub, content, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    hub.cuts = [2 / 3]
    assert finish(start(entry=("-c", KILLED))).status == -signal.SIGKILL
    assert store.installed() == []
    assert store.pull("Acme/Tiny").path.read_bytes() == content
    assert (hub.starts, kept(home)) == ([0, len(content) * 2 // 3], [])


def test_an_interrupted_conversion_downloads_no_weights_again(store, home, hub, tmp_path):
    hub.publish_folder("acme/tiny", write_checkpoint(tmp_path / "tiny", shards=2))
    interrupt(store, hub, "acme/tiny", "Converting")
    hub.downloads.clear()
    store.pull("acme/tiny")
    assert not [file for file in hub.downloads if file.endswith(".safetensors")]
    assert kept(home) == []


@pytest.mark.parametrize("lists_sizes", [True, False])
@pytest.mark.parametrize("change", ["spoiled", "no ranges", "republished"])
def test_a_start_that_cannot_be_continued_is_fetched_again(store, home, hub, content, tiny, change, lists_sizes):
    hub.lists_sizes = lists_sizes
    interrupt(store, hub)
    (partial,) = kept(home)
    if change == "spoiled":
        partial.write_bytes(bytes(partial.stat().st_size))
    elif change == "republished":
        content = hub.repositories["Acme/Tiny"]["Tiny-Q4_0.gguf"] = tiny(seed=1).read_bytes()
    hub.takes_ranges = change != "no ranges"
    assert store.pull("Acme/Tiny").path.read_bytes() == content


def test_a_busy_hub_and_dropped_connections_are_waited_out(store, hub, content):
    hub.lists_sizes = False
    hub.refusals = [429, None, 429, None, 429, 503]  # the listing, the size and the file
    hub.cuts = [0.2] * 8
    assert store.pull("Acme/Tiny").path.read_bytes() == content
    assert len(set(hub.starts)) == 9


def test_a_hub_that_stays_busy_is_named(store, hub, content):
    hub.refusals = [429] * 6
    with pytest.raises(EdgespecError, match="limiting requests"):
        store.pull("Acme/Tiny")


def test_an_abandoned_download_goes_after_a_week(store, home, hub, content, tiny):
    interrupt(store, hub)
    store.pull(str(tiny()))
    (partial,) = kept(home)
    os.utime(partial, (0, 0))
    store.pull(str(tiny(seed=1)))
    assert kept(home) == []


@pytest.mark.parametrize("source", ["hub", "checkpoint"])
def test_packed_copies_make_way_for_a_model_but_only_if_that_is_enough(
    store, home, content, tmp_path, monkeypatch, source
):
    model = "Acme/Tiny" if source == "hub" else str(write_checkpoint(tmp_path / "tiny"))
    cache, usage, disk = Cache(home, "packed", 10**9), shutil.disk_usage(tmp_path), 0

    def disk_usage(_):
        return usage._replace(free=disk - sum(status.st_size for status in cached_files(home).values()))

    def add_copy(key, size):
        nonlocal disk
        cache.write(key, np.zeros(size, np.uint8))
        disk += cache.path(key).stat().st_size

    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    add_copy("small", 100)
    with pytest.raises(EdgespecError, match="not enough disk space"):
        store.pull(model)
    add_copy("long unused", 10_000_000)
    os.utime(cache.path("long unused"), (0, 0))
    store.pull(model)
    assert list(cached_files(home)) == [cache.path("small")]

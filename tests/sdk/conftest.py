import shutil

import pytest

from support.sdk import Host, compile_app, moved_sdk


@pytest.fixture(scope="session")
def sdk(tmp_path_factory):
    """It is shared, so don't change it."""
    return moved_sdk("EDGESPEC_TEST_SDK", tmp_path_factory.mktemp("sdk"))


@pytest.fixture(scope="session")
def phone_sdk(sdk, tmp_path_factory):
    """Without the program that a worker's process runs, so that engines run in the app's own, as on a phone."""
    folder = shutil.copytree(sdk, tmp_path_factory.mktemp("phone") / "sdk")
    (folder / "lib/edgespec/bin/python").unlink()
    return folder


@pytest.fixture(scope="session", params=["sdk", "phone_sdk"])
def either_sdk(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def host_program(either_sdk, tmp_path_factory):
    return compile_app("tests/sdk/host.c", either_sdk, tmp_path_factory.mktemp("host"))


@pytest.fixture
def host(host_program, home):
    with Host([host_program], home) as started:
        yield started

import pytest


@pytest.fixture(autouse=True, scope="session")
def no_sensors(tmp_path_factory):
    """Or a laptop's battery and heat would change the mode that every test runs in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGESPEC_SYSFS", str(tmp_path_factory.mktemp("sysfs")))
        yield

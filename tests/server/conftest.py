import contextlib

import pytest
from serving import serving


@pytest.fixture(scope="session")
def served(tiny, fair_drafter, tmp_path_factory):
    """One server for the tests that leave it as they found it."""
    with serving(tiny(), tmp_path_factory.mktemp("served"), draft=fair_drafter, k=3) as running:
        yield running


@pytest.fixture
def serve(tiny, home):
    with contextlib.ExitStack() as closer:
        yield lambda model=None, **options: closer.enter_context(serving(model or tiny(), home, **options))

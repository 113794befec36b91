import pytest

from tests.twin.reaching_in import guard


@pytest.fixture(scope="session", autouse=True)
def _no_reaching_in():
    """Every test of `twin` also holds the code that it runs to that rule."""
    with pytest.MonkeyPatch.context() as patch:
        guard(patch)
        yield

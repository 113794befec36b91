from tests.twin.field.conftest import pytest_pyfunc_call  # noqa: F401

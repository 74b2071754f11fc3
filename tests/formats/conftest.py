import pytest

from tests.support.registry import SchemaRegistry


@pytest.fixture
def registry():
    with SchemaRegistry() as server:
        yield server

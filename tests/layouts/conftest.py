import pytest


@pytest.fixture(params=[pytest.param("items.csv", marks=pytest.mark.slow, id="items"), ""])
def items(fruit, request):
    """Read each table alone, and beside ITEMS. The quick tests take only the first, the harder."""
    return request.param

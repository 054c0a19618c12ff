import pytest

from apis import APIS, MODES
from toolbind import Toolset, ai_function


@pytest.fixture(params=APIS, ids=repr)
def api(request):
    return request.param


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    def note(text: str = "default") -> str:
        ran.append(text)
        return f"noted {text}"

    @ai_function(requires_approval=True)
    def pay(amount: int) -> str:
        ran.append(amount)
        return f"paid {amount}"

    return Toolset([note, pay])

import functools

import pytest
from mcp import Client


@pytest.fixture(params=["auto", "legacy"])
def connect(request):
    """The official client, in the current protocol and in the one with a handshake."""
    return functools.partial(Client, mode=request.param)

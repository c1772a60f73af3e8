import pytest

from inspector.settings import Settings
from inspector.ui.app.server import ServerOptions, launch
from inspector.ui.workspace import Workspace
from tests.conftest import free_ports


@pytest.fixture
def serve():
    servers = []

    def start(login=None, settings=None, **offered):
        options = ServerOptions(port=free_ports(1)[0], login=login)
        servers.append(launch(Workspace(settings or Settings(), **offered), options))
        return servers[-1].url

    yield start
    for server in servers:
        server.close()

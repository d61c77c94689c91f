import os

import pytest

from tests.controller.api.world import World


@pytest.fixture(autouse=True)
def _no_settings_of_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("KUBECONFIG", "KUBERNETES_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def _world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("world")) as world:
        yield world


@pytest.fixture
def world(_world):
    _world.reset()
    return _world

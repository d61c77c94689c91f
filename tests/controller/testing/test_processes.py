import socket

from quiesce.controller.testing import processes


def test_a_free_port_is_not_given_out_twice_and_its_server_can_bind_it(monkeypatch):
    port = processes.free_port()
    tries = iter([port, *range(20_000, 32_000)])
    monkeypatch.setattr(processes._random, "randrange", lambda *_: next(tries))
    assert processes.free_port() != port
    socket.create_server(("127.0.0.1", port)).close()

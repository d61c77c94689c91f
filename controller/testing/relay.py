"""Stands in for a Service: one loopback port that passes each connection on to a replica that can answer."""

import selectors
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from quiesce.controller.testing.processes import free_port

HANG_UP_WITHIN = 5.0


class Relay(socketserver.ThreadingTCPServer):
    """`backends` gives the `host:port`s to choose from.

    It runs in threads, so that it works while a test blocks its event loop.
    """

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, backends: Callable[[], list[str]]) -> None:
        self.port = free_port()
        self._backends = backends
        self._turns = count()
        self._connections: dict[socket.socket, tuple[str, threading.Event]] = {}
        super().__init__(("127.0.0.1", self.port), socketserver.BaseRequestHandler)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def reroute(self) -> None:
        """End the connections to backends that are no longer listed, so that the client makes new ones.

        It waits for the client to hang up too: until then, it might send its next request into one.
        """
        listed = self._backends()
        for connection, (backend, ended) in self._connections.copy().items():
            if backend not in listed:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_WR)
                    ended.wait(HANG_UP_WITHIN)

    def close(self) -> None:
        self._backends = list
        self.reroute()
        self.shutdown()
        self.server_close()

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        backends = self._backends()
        first = next(self._turns) % max(1, len(backends))
        for backend in backends[first:] + backends[:first]:
            host, _, port = backend.rpartition(":")
            try:
                upstream = socket.create_connection((host, int(port)))
            except OSError:
                continue  # it is starting, or has just died
            self._connections[request] = backend, threading.Event()
            listed = backend in self._backends()  # it may have left while we connected
            with upstream, suppress(OSError):
                if listed:
                    _pump(request, upstream)
            self._connections.pop(request)[1].set()
            if listed:
                return


def _pump(client: socket.socket, upstream: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        for source, sink in ((client, upstream), (upstream, client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            selector.register(source, selectors.EVENT_READ, (source, sink))
        while True:
            for ready, _ in selector.select():
                source, sink = ready.data
                if not (chunk := source.recv(1 << 18)):
                    return
                sink.sendall(chunk)

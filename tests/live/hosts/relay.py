"""A port in front of a server, where an upload can be held at a known point."""

import contextlib
import socket
import threading

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


class Relay:
    def __init__(self, port: int, target: int) -> None:
        self.is_holding = threading.Event()
        self._target, self._allowance = target, float("inf")
        self._sockets = [socket.create_server((LOOPBACK, port))]
        threading.Thread(target=self._serve, args=self._sockets[:1], daemon=True).start()

    def hold_after(self, count: int) -> None:
        """Lets only about `count` more bytes reach the server."""
        self._allowance = count

    def close(self) -> None:
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _serve(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._sockets.append(client := listener.accept()[0])
                self._sockets.append(server := socket.create_connection((LOOPBACK, self._target)))
                for args in (client, server, True), (server, client, False):
                    threading.Thread(target=self._pump, args=args, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, is_upload: bool) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                sink.sendall(data)
                if is_upload:
                    self._allowance -= len(data)
                    if self._allowance < 0:
                        self.is_holding.set()
                        return
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

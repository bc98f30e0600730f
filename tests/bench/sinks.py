"""Destinations that count the stamped records, and acknowledge them at once."""
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import msgpack  # type: ignore[import]

STAMP = b"ts_aggr"


class StampCount:
    """Counts the stamped records in bytes that come in pieces."""

    def __init__(self) -> None:
        self.records, self.carried = 0, b""

    def add(self, piece: bytes) -> None:
        self.records += piece.count(STAMP) + (self.carried + piece[:len(STAMP) - 1]).count(STAMP)
        self.carried = (self.carried + piece[1 - len(STAMP):])[1 - len(STAMP):]


class Peer:
    """One connection, which can be read like a file."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection, self.count = connection, StampCount()

    def read(self, size: int) -> bytes:
        piece = self.connection.recv(size)
        self.count.add(piece)
        return piece


class Sink:
    def __init__(self, serve: Callable[[Peer], None]) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.serve = serve
        self.peers: list[Peer] = []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            self.peers.append(Peer(self.listener.accept()[0]))
            threading.Thread(target=self.talk, args=[self.peers[-1]], daemon=True).start()

    def talk(self, peer: Peer) -> None:
        with peer.connection, suppress(ConnectionError, msgpack.OutOfData):
            self.serve(peer)

    def records(self) -> int:
        return sum(peer.count.records for peer in self.peers)


def serve_forward(peer: Peer) -> None:
    messages = msgpack.Unpacker(peer, read_size=1 << 20)
    while messages.read_array_header() == 3:
        messages.skip()
        messages.skip()
        if chunk := messages.unpack().get("chunk"):
            peer.connection.sendall(msgpack.packb({"ack": chunk}))


def serve_bulk(peer: Peer) -> None:
    """OpenSearch's _bulk, without the items that a reply with no errors need not have."""
    while True:
        pending = b""
        while b"\r\n\r\n" not in pending:
            if not (piece := peer.read(1 << 16)):
                return
            pending += piece
        head, _, body = pending.partition(b"\r\n\r\n")
        left = sum(map(int, re.findall(rb"(?i)\ncontent-length: *(\d+)", head))) - len(body)
        while left > 0 and (piece := peer.read(min(left, 1 << 20))):
            left -= len(piece)
        reply = b'{"took":1,"errors":false,"items":[]}'
        peer.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                                % (len(reply), reply))

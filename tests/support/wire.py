"""Kafka's framing, for servers that tests put in front of a broker."""

import struct


def read_frame(connection):
    return _read(connection, int.from_bytes(_read(connection, 4)))


def write_frame(connection, frame):
    connection.sendall(len(frame).to_bytes(4) + frame)


def _read(connection, size):
    # Anything larger is not a frame: it is the start of a TLS handshake.
    if size > 100 << 20:
        raise ConnectionResetError
    pieces = []
    while size:
        if not (piece := connection.recv(size)):
            raise ConnectionResetError
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


class Request:
    """One request. Its body and its answer are instances of kafka-python's protocol classes."""

    def __init__(self, frame):
        self.frame = frame
        self.key, self.version, self.correlation = struct.unpack_from(">hhi", frame)

    def is_a(self, *kinds):
        return any(self.key == kind.API_KEY for kind in kinds)

    def body(self, *kinds):
        return self.decode(next(filter(self.is_a, kinds)), self.frame)

    def decode(self, kind, frame):
        return kind.decode(frame, version=self.version, header=True)

    def encode(self, answer):
        tags = b"\0" if answer.flexible_version_q(self.version) else b""
        answer._header = None
        return struct.pack(">i", self.correlation) + tags + answer.encode(version=self.version)

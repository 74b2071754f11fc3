"""The broker's side of SASL PLAIN (RFC 4616) and SCRAM (RFC 5802), for one connection."""

import hashlib
import hmac
import secrets
from base64 import b64decode, b64encode

from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.sasl import (
    SaslAuthenticateRequest,
    SaslAuthenticateResponse,
    SaslHandshakeRequest,
    SaslHandshakeResponse,
)

MECHANISMS = {"PLAIN": None, "SCRAM-SHA-256": "sha256", "SCRAM-SHA-512": "sha512"}
ROUNDS = 4096
AUTHENTICATION_FAILED = 58


class SaslSession:
    def __init__(self, users):
        self._users = users
        self._authenticated = False
        self._steps = None

    def answer(self, request):
        """None where the request may go on to the broker."""
        if request.is_a(SaslHandshakeRequest):
            digest = MECHANISMS[request.body(SaslHandshakeRequest).mechanism]
            self._steps = self._scram(digest) if digest else self._plain()
            next(self._steps)
            return request.encode(SaslHandshakeResponse(error_code=0, mechanisms=list(MECHANISMS)))
        if request.is_a(SaslAuthenticateRequest):
            try:
                reply = self._steps.send(bytes(request.body(SaslAuthenticateRequest).auth_bytes))
                answer = SaslAuthenticateResponse(error_code=0, auth_bytes=reply)
            except StopIteration:
                why = "Authentication failed: Invalid username or password"
                answer = SaslAuthenticateResponse(
                    error_code=AUTHENTICATION_FAILED, error_message=why, auth_bytes=b""
                )
            return request.encode(answer)
        if self._authenticated or request.is_a(ApiVersionsRequest):
            return None
        raise ConnectionResetError

    def _plain(self):
        _, user, password = (yield).decode().split("\0")
        if self._users.get(user) == password:
            self._authenticated = True
            yield b""

    def _scram(self, digest):
        first = (yield).split(b",", 2)[2]
        offer = dict(part.split(b"=", 1) for part in first.split(b","))
        password, salt = self._users.get(offer[b"n"].decode(), ""), secrets.token_bytes(16)
        nonce = offer[b"r"] + secrets.token_hex(8).encode()
        challenge = b"r=%s,s=%s,i=%d" % (nonce, b64encode(salt), ROUNDS)
        final, _, proof = (yield challenge).rpartition(b",p=")

        salted = hashlib.pbkdf2_hmac(digest, password.encode(), salt, ROUNDS)
        transcript = b",".join([first, challenge, final])
        client_key = hmac.digest(salted, b"Client Key", digest)
        signature = hmac.digest(hashlib.new(digest, client_key).digest(), transcript, digest)
        if b64decode(proof) == bytes(a ^ b for a, b in zip(client_key, signature, strict=True)):
            self._authenticated = True
            server_key = hmac.digest(salted, b"Server Key", digest)
            yield b"v=" + b64encode(hmac.digest(server_key, transcript, digest))

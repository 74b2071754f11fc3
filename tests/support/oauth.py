"""An identity provider: signed JWTs, and the endpoint that gives them for client credentials."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.servers import LOOPBACK

AUDIENCE = "kafka"
CLIENT_SECRET = "s3cret-of-the-client"


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Issuer:
    """Signs tokens. `jwks` is the file of its public key, which a broker checks them with."""

    def __init__(self, folder):
        key = rsa.generate_private_key(65537, 2048)
        self._key = key.private_bytes(
            serialization.Encoding.DER,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        modulus = _base64(key.public_key().public_numbers().n.to_bytes(256))
        public = {"kty": "RSA", "kid": "1", "alg": "RS256", "use": "sig", "n": modulus, "e": "AQAB"}
        self.jwks = folder / "jwks.json"
        self.jwks.write_text(json.dumps({"keys": [public]}))

    def token(self, user, lifetime=3600):
        now = int(time.time())
        header = {"alg": "RS256", "typ": "JWT", "kid": "1"}
        # A second more, or rounding down would end it before its holder expects.
        end = now + lifetime + 1
        claims = {"iss": "tests", "sub": user, "aud": AUDIENCE, "iat": now, "exp": end}
        signed = ".".join(_base64(json.dumps(part).encode()) for part in (header, claims))
        key = serialization.load_der_private_key(
            self._key, None, unsafe_skip_rsa_key_validation=True
        )
        return f"{signed}.{_base64(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


class TokenEndpoint(ThreadingHTTPServer):
    """The client credentials grant of RFC 6749 at `url`, for any client id with `CLIENT_SECRET`.

    The id becomes the user. Tokens last `lifetime` seconds; `issued` has each with its request's
    form. Set `down` to answer 503.
    """

    def __init__(self, issuer):
        super().__init__((LOOPBACK, 0), _Grant)
        self.issuer, self.lifetime, self.issued, self.down = issuer, 3600, [], False
        self.url = f"http://{LOOPBACK}:{self.server_port}/token"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Grant(BaseHTTPRequestHandler):
    def do_POST(self):
        endpoint = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        client, secret = form.get("client_id"), form.get("client_secret")
        if basic := self.headers.get("Authorization", "").removeprefix("Basic "):
            client, secret = map(unquote_plus, base64.b64decode(basic).decode().split(":", 1))
        if endpoint.down:
            self._answer(503, error="temporarily_unavailable")
        elif form.get("grant_type") != "client_credentials":
            self._answer(400, error="unsupported_grant_type")
        elif secret != CLIENT_SECRET:
            self._answer(401, error="invalid_client")
        else:
            token = endpoint.issuer.token(client, endpoint.lifetime)
            endpoint.issued.append((token, form))
            self._answer(200, access_token=token, token_type="Bearer", expires_in=endpoint.lifetime)

    def _answer(self, status, **content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

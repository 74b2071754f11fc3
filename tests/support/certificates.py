"""A throwaway certificate authority, with a server and a client certificate for loopback."""

import datetime
import ipaddress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Certificates:
    """PEM files: `authority`, `server`, `server_key`, `client` and `client_key`."""

    def __init__(self, folder, host="127.0.0.1"):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._key = ec.generate_private_key(ec.SECP256R1())
        signs = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.authority, _ = self._issue(
            "authority", self._key, x509.BasicConstraints(ca=True, path_length=0), signs
        )
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
        self.server, self.server_key = self._issue(
            "server", ec.generate_private_key(ec.SECP256R1()), names
        )
        self.client, self.client_key = self._issue(
            "client", ec.generate_private_key(ec.SECP256R1())
        )
        del self._key  # It cannot be pickled.

    def _issue(self, name, key, *extensions):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - day,
            not_valid_after=now + day,
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        pem = serialization.Encoding.PEM
        certificate, secret = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        certificate.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        secret.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return certificate, secret

    def keystore(self):
        """The server's key and certificate in one file, as Java reads them."""
        both = self.folder / "keystore.pem"
        both.write_bytes(self.server_key.read_bytes() + self.server.read_bytes())
        return both

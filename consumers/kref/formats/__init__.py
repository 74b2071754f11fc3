"""From the bytes of messages to columns: JSON, Avro and Protobuf, bare or in an envelope."""

from kref.formats.decoder import Decoded, Decoder

__all__ = ["Decoded", "Decoder"]

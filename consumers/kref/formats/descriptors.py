"""A registry's compiled Protobuf schemas, and the message type that a body names."""

import base64
import importlib
from collections.abc import Mapping
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

_MAIN = "kref/main.proto"
_DECIMAL = "confluent/type/decimal.proto"


def load_file(schema: str, imports: Mapping[str, str]) -> Any:
    """The file descriptor of a schema, given its imports in order; else `ValueError`."""
    pool = DescriptorPool()
    added: set[str] = set()

    def add(name: str, file: FileDescriptorProto) -> None:
        added.add(name)
        for dependency in file.dependency:
            if dependency not in added:
                add(dependency, _built_in(dependency))
        file.name = name  # A registry's own name for a file is not the one it is imported by.
        pool.AddSerializedFile(file.SerializeToString())

    try:
        for name, text in (*imports.items(), (_MAIN, schema)):
            if name not in added:
                add(name, FileDescriptorProto.FromString(base64.b64decode(text)))
    except (DecodeError, TypeError) as error:
        raise ValueError(f"it is not a valid Protobuf file ({error})") from None
    return pool.FindFileByName(_MAIN)


def _built_in(name: str) -> FileDescriptorProto:
    """A file that Confluent's serialisers import without registering it."""
    if name == _DECIMAL:
        file = FileDescriptorProto(package="confluent.type", syntax="proto3")
        decimal = file.message_type.add(name="Decimal")
        decimal.field.add(name="value", number=1, type=FieldDescriptorProto.TYPE_BYTES)
        decimal.field.add(name="scale", number=3, type=FieldDescriptorProto.TYPE_INT32)
        return file
    if name == "confluent/types/decimal.proto":  # The name in some of Confluent's clients.
        return FileDescriptorProto(dependency=[_DECIMAL], public_dependency=[0])
    if name == "confluent/meta.proto":  # Only options, which do not affect the encoding.
        return FileDescriptorProto()
    folder, _, stem = name.removesuffix(".proto").rpartition("/")
    if folder in ("google/protobuf", "google/type") and stem.isidentifier():
        try:
            module = importlib.import_module(f"{folder.replace('/', '.')}.{stem}_pb2")
            return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        except ImportError:
            pass
    raise ValueError(f"it imports {name!r}, which is not among its references")


def find_message(file: Any, body: bytes) -> tuple[Any, int]:
    """The type that a body's message indexes name, and the position after them.

    They are a count and then a path through the file's nested types. A lone 0 is the first type.
    """
    count, position = _zigzag(body, 0)
    choices, message = list(file.message_types_by_name.values()), None
    for _ in range(max(count, 1)):
        index, position = _zigzag(body, position) if count else (0, position)
        if index < len(choices) and choices[index].GetOptions().map_entry:
            # No one sends a map's entry, so this producer counted only the declared types.
            choices = [choice for choice in choices if not choice.GetOptions().map_entry]
        if index >= len(choices):
            raise ValueError("message indexes that name no Protobuf type in it")
        message = choices[index]
        choices = list(message.nested_types)
    return message, position


def _zigzag(body: bytes, start: int) -> tuple[int, int]:
    """A varint that must not be negative, and the position after it."""
    value = 0
    for length, byte in enumerate(body[start : start + 5]):
        value |= (byte & 0x7F) << (7 * length)
        if byte < 0x80:
            if value & 1:
                break
            return value >> 1, start + length + 1
    raise ValueError("Protobuf without valid message indexes")

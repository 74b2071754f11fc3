"""A registry's compiled Protobuf schemas, and the message type that a body names."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any
from uuid import uuid4

from google.protobuf.descriptor_pb2 import (
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.wrappers_pb2 import UInt64Value


def load_file(files: FileDescriptorSet) -> Any:
    """The descriptor of the last file, given its imports before it; else `ValueError`."""
    pool = DescriptorPool()
    try:
        return [pool.AddSerializedFile(file.SerializeToString()) for file in files.file][-1]
    except TypeError as error:
        raise ValueError(f"it is not a valid Protobuf file ({error})") from None


def parser_of_many(message: Any) -> Callable[[Sequence[bytes]], list[Any]]:
    """Parses bodies as the items of one list, in a fifth of the time that they take one by one."""
    name = f"kref_{uuid4().hex}"
    file = FileDescriptorProto(name=name, dependency=[message.file.name])
    file.message_type.add(name=name).field.add(
        name="items",
        number=1,
        label=FieldDescriptorProto.LABEL_REPEATED,
        type=FieldDescriptorProto.TYPE_MESSAGE,
        type_name=f".{message.full_name}",
    )
    added = message.file.pool.AddSerializedFile(file.SerializeToString())
    many: Any = GetMessageClass(added.message_types_by_name[name])

    def parse(bodies: Sequence[bytes]) -> list[Any]:
        items = zip(map(_item_header, map(len, bodies)), bodies, strict=True)
        return list(many.FromString(b"".join(chain.from_iterable(items))).items)

    return parse


@lru_cache(4096)
def _item_header(length: int) -> bytes:
    """Field 1, and then a varint."""
    return b"\n" + UInt64Value(value=length).SerializeToString()[1:] if length else b"\n\0"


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

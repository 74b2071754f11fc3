"""A registry's compiled Protobuf schemas, and the message type that a body names."""

from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool


def load_file(files: FileDescriptorSet) -> Any:
    """The descriptor of the last file, given its imports before it; else `ValueError`."""
    pool = DescriptorPool()
    try:
        return [pool.AddSerializedFile(file.SerializeToString()) for file in files.file][-1]
    except TypeError as error:
        raise ValueError(f"it is not a valid Protobuf file ({error})") from None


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

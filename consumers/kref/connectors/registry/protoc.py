"""Compiles a registry's Protobuf schemas, with Google's own compiler."""

import base64
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError
from google.type import date_pb2

from kref.schemas.errors import Unavailable

_MAIN = "kref-main.proto"
_SECONDS = 30
_IMPLICIT = Path(__file__).with_name("implicit")
"""The files that Confluent's serialisers import without registering them."""


def compile_schema(schema: str, imports: Mapping[str, str]) -> FileDescriptorSet:
    """The schema's file, last, after all that it imports; or `ValueError`.

    Each text is `.proto` source or, as some clients register it, a descriptor in base64.
    """
    try:
        with TemporaryDirectory(prefix="kref-") as folder:
            return _compile({**imports, _MAIN: schema}, Path(folder))
    except subprocess.TimeoutExpired:
        raise ValueError(f"it takes over {_SECONDS} s to compile") from None
    except DecodeError as error:
        raise ValueError(f"it is not a valid Protobuf file ({error})") from None
    except OSError as error:
        raise Unavailable(
            f"cannot compile a Protobuf schema ({error}); set TMPDIR to a writable folder"
        ) from None


def _compile(texts: Mapping[str, str], folder: Path) -> FileDescriptorSet:
    compiled, paths = FileDescriptorSet(), []
    for number, (name, text) in enumerate(texts.items()):
        if ";" in text or "{" in text:
            # The registry's name for a file is only ever an alias, never a path on this machine.
            if {"=", ":"} & set(name) or ".." in PurePosixPath(name).parts:
                raise ValueError(f"it imports {name!r}, which is no name for a .proto file")
            (folder / str(number)).write_text(text, "utf-8")
            paths.append(f"{name}={number}")
        else:
            file = compiled.file.add()
            file.ParseFromString(base64.b64decode(text))
            file.name = name
    (folder / "given").write_bytes(compiled.SerializeToString())
    paths += [f"confluent={_IMPLICIT}", f"google/type={Path(date_pb2.__file__).parent}"]
    command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *(f"-I{path}" for path in paths)]
    command += ["--descriptor_set_in=given", "--include_imports", "-ocompiled", _MAIN]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=_SECONDS)
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "warning" not in line.lower()]
        raise ValueError(f"it does not compile ({' '.join(errors)[:300]})")
    return FileDescriptorSet.FromString((folder / "compiled").read_bytes())

"""Run an HLO module by itself, through the library that is compiled from module_runner.cc."""

from __future__ import annotations

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format
from google.protobuf.message import DecodeError

_SOURCE = Path(__file__).with_name("module_runner.cc")
# The wheel has the libraries that XLA's headers include, under names whose prefixes change between releases.
_INCLUDED = ("*", "*farmhash_archive/src", "*llvm-project/mlir/include", "*protobuf*/third_party/utf8_range")
_Reply = ctypes.CFUNCTYPE(None, ctypes.c_bool, ctypes.c_void_p, ctypes.c_int)


def build_runner(compiler: str) -> bytes:
    """The library, or nothing if the headers of this release do not fit."""
    external = Path(tf.sysconfig.get_include(), "external")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "runner.so")
        command = [
            *(compiler, "-shared", "-fPIC", "-w", "-s", "-DNDEBUG", str(_SOURCE), "-o", str(library)),
            *tf.sysconfig.get_compile_flags(),
            *(f"-idirafter{each}" for pattern in _INCLUDED for each in external.glob(pattern)),
            *tf.sysconfig.get_link_flags(),
            "-l:libtensorflow_cc.so.2",
        ]
        return b"" if subprocess.run(command).returncode else library.read_bytes()


def arguments_of(snapshot: bytes) -> list[str] | None:
    """Each argument as the text of a LiteralProto. None if the bug has damaged the snapshot itself."""
    from tensorflow.compiler.xla.service.hlo_pb2 import HloSnapshot

    try:
        arguments = HloSnapshot.FromString(snapshot).arguments
    except DecodeError:
        return None
    return [text_format.MessageToString(each, as_one_line=True) for each in arguments]


def run(runner: str, stage: str, text: str, arguments: list[str]) -> dict[str, Any]:
    """Gives an `error`, or `results`: the shape of each, and its real and imaginary parts in turn."""
    from tensorflow.compiler.xla.xla_data_pb2 import LiteralProto

    literals = [text_format.Parse(each, LiteralProto()) for each in arguments]
    given, replies = LiteralProto(tuple_literals=literals).SerializeToString(), []
    reply = _Reply(lambda ok, data, size: replies.append((ok, ctypes.string_at(data, size))))
    library = ctypes.CDLL(runner, mode=os.RTLD_LAZY)
    library.run_module(stage.encode(), text.encode(), given, len(given), reply)
    ((ok, data),) = replies
    if not ok:
        return {"error": data.decode(errors="replace")}
    results = LiteralProto.FromString(data).tuple_literals
    return {"results": [(list(each.shape.dimensions), list(each.c128s)) for each in results]}

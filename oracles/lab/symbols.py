"""TensorFlow's functions, read from the symbol tables that a stock wheel keeps."""

import ctypes
import functools
import platform
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.common.utils import parse_cstring_from_stream
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from grapfuzz.corpus.target import Target

# The first holds the graph passes, the second tf.data's. Some releases link the passes into both.
_LIBRARIES = ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2")
# Before 2.12 there is no second one, and most passes are here.
_BEFORE_THE_SPLIT = "python/_pywrap_tensorflow_internal.so"
# Mangled names in the namespace tensorflow::grappler, and those of lambdas inside such functions.
_IN_GRAPPLER = re.compile(rb"_Z+N[KRO]*10tensorflow8grappler")
# Elf64_Sym. There are two million, which pyelftools would take minutes to parse one by one.
_SYMBOL = np.dtype(
    [
        ("name", "<u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "<u2"),
        ("address", "<u8"),
        ("size", "<u8"),
    ]
)
_STT_FUNC, _STT_FILE, _STB_LOCAL = 2, 4, 0
_NOISE = re.compile(r"tensorflow::grappler::|\(anonymous namespace\)::|\[abi:\w+\]| const\b| \[clone [^]]*\]")
_OPERATOR = re.compile(r"operator(\(\)|<<|>>|->|<=?|>=?)")
_LAMBDA = re.compile(r"::(\{lambda|\$_).*")
_WRAPPED_LAMBDA = re.compile(
    r"[^<]*(?:<.*> )?[\w:]*(?:_Function_handler|InvokeObject)<(.*?)::(?:\{lambda|\$_)"
)
_INNERMOST_BRACKETS = re.compile(r"<[^<>()]*>|\([^<>()]*\)")


class Unsupported(Exception):
    """Grappler's machine code is out of reach here. The message says why."""


@dataclass(frozen=True)
class Function:
    mangled: str
    # The source file, which only a local symbol has.
    file: str
    # From the library's load address, and from the start of its file.
    address: int
    position: int
    size: int


def libraries(target: Target) -> list[Path]:
    """Those that hold Grappler. Raises Unsupported."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Unsupported(f"it needs x86-64 Linux, and this is {platform.machine()} {platform.system()}")
    paths = [path for name in _LIBRARIES if (path := Path(target.package, name)).is_file()]
    if len(paths) == 1 and (path := Path(target.package, _BEFORE_THE_SPLIT)).is_file():
        paths.append(path)
    if not paths:
        raise Unsupported(f"TensorFlow {target.version} has no {_LIBRARIES[0]}")
    return paths


def functions(library: Path, *others: re.Pattern[bytes]) -> list[Function]:
    """Grappler's, and those whose names begin as `others` do, in order of address.

    A stripped library gives nothing.
    """
    with library.open("rb") as file:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".symtab")
        if table is None:
            return []
        names = elf.get_section(table["sh_link"]).data()
        shifts = [section["sh_offset"] - section["sh_addr"] for section in elf.iter_sections()]
        found = dict(_functions(table.data(), names, (_IN_GRAPPLER, *others)))
    return [
        Function(name, source, address, address + shifts[section], size)
        for address, (name, source, section, size) in sorted(found.items())
    ]


def function_at(library: Path, address: int) -> str:
    """The mangled name of the function around an address, which counts from the load address; or nothing."""
    try:
        starts, symbols, names_position = _by_address(library)
    except (OSError, ELFError):
        return ""
    index = int(np.searchsorted(starts, np.uint64(max(address, 0)), side="right")) - 1
    if index < 0 or address >= int(starts[index]) + int(symbols[index]["size"]):
        return ""
    with library.open("rb") as file:
        name = parse_cstring_from_stream(file, names_position + int(symbols[index]["name"]))
    return str(name or b"", "latin-1")


@functools.cache
def _by_address(library: Path) -> tuple[NDArray[np.uint64], NDArray[np.void], int]:
    """The functions' addresses in order, their symbols, and where in the file the names begin."""
    with library.open("rb") as file:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".symtab")
        symbols = np.frombuffer(table.data() if table else b"", _SYMBOL)
        names_position = elf.get_section(table["sh_link"])["sh_offset"] if table else 0
    symbols = symbols[(symbols["info"] & 0xF == _STT_FUNC) & (symbols["size"] > 0)]
    symbols = symbols[np.argsort(symbols["address"])]
    return np.ascontiguousarray(symbols["address"]), symbols, names_position


def readable(mangled: str) -> str:
    """Such as `ConstantFolding::SimplifyPad`, with no namespace or types. A lambda gets its host's name."""
    name = _NOISE.sub("", demangled(mangled))
    # What calls a `std::function` has the lambda among its template's arguments, and mostly holds its code.
    if (wrapped := _WRAPPED_LAMBDA.match(name)) is not None:
        name = wrapped[1]
    name, count = _OPERATOR.sub("operator", name), 1
    while count:
        name, count = _INNERMOST_BRACKETS.subn("", name)
    return _LAMBDA.sub("", name).replace("operator ", "operator_").split()[-1]


def _functions(
    table: bytes, names: bytes, beginnings: Iterable[re.Pattern[bytes]]
) -> Iterator[tuple[int, tuple[str, str, int, int]]]:
    """Each function's address, then its name, source file, section and size. Aliases share an address."""

    def text(offset: int) -> str:
        return names[offset : names.index(0, offset)].decode("latin-1")

    symbols = np.frombuffer(table, _SYMBOL)
    kinds = symbols["info"] & 0xF
    ours = np.isin(symbols["name"], [match.start() for each in beginnings for match in each.finditer(names)])
    wanted = (kinds == _STT_FILE) | (ours & (kinds == _STT_FUNC) & (symbols["size"] > 0))
    file = ""
    for name, info, _, section, address, size in symbols[wanted].tolist():
        if info & 0xF == _STT_FILE:  # It stands ahead of the local symbols of its file.
            file = text(name)
        elif section:
            yield (
                address,
                (text(name).partition("@")[0], file if info >> 4 == _STB_LOCAL else "", section, size),
            )


def demangled(mangled: str) -> str:
    runtime = _cxx_runtime()
    text = runtime.__cxa_demangle(mangled.encode("latin-1"), None, None, None)
    if not text:
        return mangled
    try:
        return ctypes.string_at(text).decode("latin-1")
    finally:
        runtime.free(ctypes.c_void_p(text))


@functools.cache
def _cxx_runtime() -> ctypes.CDLL:
    runtime = ctypes.CDLL("libstdc++.so.6")  # TensorFlow itself needs it.
    runtime.__cxa_demangle.restype = ctypes.c_void_p
    return runtime

"""Grappler's functions and their basic blocks, read from a shared library's symbols and machine code."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile
from iced_x86 import Decoder, FlowControl, Mnemonic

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
_PADDING = (Mnemonic.NOP, Mnemonic.INT3)
_DIRECT_JUMPS = (FlowControl.CONDITIONAL_BRANCH, FlowControl.UNCONDITIONAL_BRANCH)
_BLOCK_ENDS = (*_DIRECT_JUMPS, FlowControl.INDIRECT_BRANCH, FlowControl.RETURN)


@dataclass(frozen=True)
class Symbol:
    mangled: str
    # The source file, which only a local symbol has.
    file: str
    # The first byte of each block, by its offset from the library's load address, ascending.
    blocks: dict[int, int]


def scan(library: Path) -> list[Symbol]:
    """In order of address. A stripped library gives nothing."""
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".symtab")
        if table is None:
            return []
        names = elf.get_section(table["sh_link"]).data()
        shifts = [section["sh_offset"] - section["sh_addr"] for section in elf.iter_sections()]
        functions = dict(_functions(table.data(), names))
        symbols = []
        for address, (name, source, section, size) in sorted(functions.items()):
            start = address + shifts[section]
            symbols.append(Symbol(name, source, block_starts(image[start : start + size], address)))
        return symbols


def block_starts(code: bytes, address: int) -> dict[int, int]:
    """Where the blocks of one function begin, with the byte that stands there."""
    instructions, starts = set(), set()
    is_due = True
    for instruction in Decoder(64, code, ip=address):
        if instruction.is_invalid:  # What follows cannot be trusted to be code.
            break
        if instruction.mnemonic != Mnemonic.INT3:
            instructions.add(instruction.ip)
        if is_due and instruction.mnemonic not in _PADDING:
            starts.add(instruction.ip)
            is_due = False
        flow = instruction.flow_control
        if flow in _DIRECT_JUMPS:
            starts.add(instruction.near_branch_target)
        is_due |= flow in _BLOCK_ENDS
    return {start: code[start - address] for start in sorted(starts & instructions)}


def _functions(table: bytes, names: bytes) -> Iterator[tuple[int, tuple[str, str, int, int]]]:
    """Each function's address, then its name, source file, section and size. Aliases share an address."""

    def text(offset: int) -> str:
        return names[offset : names.index(0, offset)].decode("latin-1")

    symbols = np.frombuffer(table, _SYMBOL)
    kinds = symbols["info"] & 0xF
    ours = np.isin(symbols["name"], [match.start() for match in _IN_GRAPPLER.finditer(names)])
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

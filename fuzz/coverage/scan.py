"""The basic blocks of functions, read from a shared library's machine code."""

import mmap
from collections.abc import Iterable
from pathlib import Path

from iced_x86 import Decoder, FlowControl, Mnemonic

from grapfuzz.oracles.lab.symbols import Function

_PADDING = (Mnemonic.NOP, Mnemonic.INT3)
_DIRECT_JUMPS = (FlowControl.CONDITIONAL_BRANCH, FlowControl.UNCONDITIONAL_BRANCH)
_BLOCK_ENDS = (*_DIRECT_JUMPS, FlowControl.INDIRECT_BRANCH, FlowControl.RETURN)


def scan(library: Path, functions: Iterable[Function]) -> list[dict[int, int]]:
    """For each function, the first byte of each block by its offset from the load address, ascending."""
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        return [
            block_starts(image[each.position : each.position + each.size], each.address) for each in functions
        ]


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

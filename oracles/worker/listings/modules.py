"""An HLO module that XLA has dumped, as a digest and as lines for a person."""

from __future__ import annotations

import re

from ..protos.encode import unprefixed
from .fingerprints import Item, digest, fingerprint

_COMPUTATION = re.compile(r"^(?:ENTRY )?%([\w.-]+) .*\{\n((?:  .*\n)*)\}", re.MULTILINE)
_INSTRUCTION = re.compile(r"^  (ROOT )?%([\w.-]+) = (.*)", re.MULTILINE)
_REFERENCE = re.compile(r"%([\w.-]+)")
_ORIGIN = re.compile(r'op_name="([^"]*)"')
_NOTES = re.compile(r', (metadata|parameter_replication|frontend_attributes)=\{("[^"]*"|[^"}])*\}|/\*.*?\*/')
_COMMUTATIVE = re.compile(r"\S+ (add|multiply|and|or|xor)\(")


def listed(module: str) -> tuple[str, list[str]]:
    """A line names its operands by their opcodes, as XLA numbers instructions anew after any change."""
    digests: dict[str, str] = {}
    lines: list[str] = []
    # A computation stands before its callers, and the last is the entry.
    for computation, body in _COMPUTATION.findall(module):
        items: dict[str, Item] = {}
        opcodes = dict.fromkeys(digests, "a computation")
        for root, name, text in _INSTRUCTION.findall(body):
            origin, text = _ORIGIN.search(text), _NOTES.sub("", text)
            refs = _REFERENCE.findall(text)
            items[name] = Item(
                digest(root, _REFERENCE.sub("", text), [digests[each] for each in refs if each in digests]),
                [(each, "") for each in refs if each not in digests],
                [],
                bool(_COMMUTATIVE.match(text)),
            )
            opcodes[name] = _opcode(text)
            lines.append(f"{unprefixed(origin[1]) if origin else '_'} = {_with_operands(text, opcodes)}")
        digests[computation] = fingerprint(items)
    return list(digests.values())[-1] if digests else "", lines


def _with_operands(text: str, opcodes: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda ref: opcodes.get(ref[1], ref[1]), text)


def _opcode(text: str) -> str:
    found = re.search(r" ([a-z][\w-]*)\(", text)
    return found[1] if found else ""

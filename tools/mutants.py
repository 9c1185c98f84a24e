"""Builds of TensorFlow that lack one check, as patches to the machine code of a stock wheel.

A guard is a function that answers yes or no, and its mutants always give one answer. A branch is a
conditional jump in a rewrite that tests such an answer, and its mutants always go one way.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from iced_x86 import Decoder, FlowControl, Instruction, Mnemonic, Register

from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.corpus.target import Target
from grapfuzz.coverage.attribution import Attributed, of_grappler, of_xla
from grapfuzz.oracles.lab import symbols

# `xor eax, eax; ret` and `mov eax, 1; ret`.
ANSWERS = {False: bytes.fromhex("31c0c3"), True: bytes.fromhex("b801000000c3")}
SAMPLED_BRANCHES = 180
_NOP, _SHORT_JUMP, _NEAR_JUMP = b"\x90", b"\xeb", b"\xe9"
# A symbol does not say what its function returns, so its name must.
_QUESTION = re.compile(
    r"(.*::)?(Is|Has|Can|SafeTo|Same|Modifies|Never|NodeIs|Shapes|AllValuesAre|MaybeFoldable)([A-Z]\w*)?"
)
# Containers, and the question by which a stage picks its op.
_NO_GUARD = re.compile(r".*(internal::|View\w*::|::IsSupported$)")
_RETURNS_A_STATUS = re.compile(r"\bStatus(?:Or<.*>)?\s+(\w+)\(")
_INNER = re.compile(r"\$_|\{lambda|\[clone")
_SIMPLIFIER = "xla/algsimp"


@dataclass(frozen=True)
class Patch:
    library: Path
    # From the library's load address, and from the start of its file.
    address: int
    position: int
    code: bytes
    # The mutant differs from the stock wheel only on a case that reaches all of these.
    witnesses: tuple[int, ...]


@dataclass(frozen=True)
class Mutant:
    # Such as "IsIdempotent=true" or "ConstantFolding::SimplifyPad+0x1a4=taken".
    name: str
    function: str
    optimizer: str
    patches: tuple[Patch, ...]

    @property
    def lot(self) -> int:
        """A fixed, arbitrary number. Both mutants of one guard or branch draw the same."""
        return int.from_bytes(hashlib.blake2b(self.name.partition("=")[0].encode(), digest_size=4).digest())

    @property
    def is_kept_out(self) -> bool:
        """A third are never grown from, so that they can measure the corpus."""
        return self.lot % 3 == 0


def guard_mutants(target: Target, optimizer: str = GRAPPLER.name) -> list[Mutant]:
    """All overloads of a name are forced together. A test for one op, such as IsAdd, is no guard."""
    headers = Path(target.package, "include/tensorflow/core/grappler").rglob("*.h")
    others = {
        name for each in headers for name in _RETURNS_A_STATUS.findall(each.read_text(encoding="utf-8"))
    }
    ops = {_stem(op) for op in target.ops}
    places = defaultdict(list)
    for library, (function, name, _) in _functions(target, optimizer):
        is_guard = _QUESTION.fullmatch(name) and not _NO_GUARD.match(name)
        subject = re.sub(r"^Is(Any(?=.))?", "", name)
        is_op_test = optimizer == GRAPPLER.name and {_stem(subject), subject.removesuffix("Op")} & ops
        if is_guard and not is_op_test and name.rpartition("::")[2] not in others:
            places[name].append((library, function))
    return [
        Mutant(
            f"{name}={str(answer).lower()}",
            name,
            optimizer,
            tuple(
                Patch(library, each.address, each.position, code, (each.address,)) for library, each in found
            ),
        )
        for name, found in sorted(places.items())
        if all(each.size >= len(ANSWERS[True]) for _, each in found)
        for answer, code in ANSWERS.items()
    ]


def branch_mutants(target: Target, optimizer: str = GRAPPLER.name) -> list[Mutant]:
    """In the order of their lots, so that the first few are a fair sample."""
    mutants = {}
    for library, (function, name, pass_name) in _functions(target, optimizer):
        # On a CPU the layout optimizer runs only under a rare option, and it has many branches.
        if optimizer == XLA.name or (pass_name in GRAPPLER.passes and pass_name != "layout"):
            with library.open("rb") as file:
                file.seek(function.position)
                code = file.read(function.size)
            for jump in _tests_of_an_answer(code, function.address):
                offset = jump.ip - function.address
                for way, forced, other in _ways(jump, code[offset : offset + jump.len]):
                    patch = Patch(library, jump.ip, function.position + offset, forced, (jump.ip, other))
                    label = f"{name}+{offset:#x}={way}"
                    mutants[label] = Mutant(label, name, optimizer, (patch,))
    return sorted(mutants.values(), key=lambda each: each.lot)


def _functions(target: Target, optimizer: str) -> Iterator[tuple[Path, Attributed]]:
    """Grappler's, or those of XLA's algebraic simplifier."""
    for library in symbols.libraries(target):
        for each in (of_grappler if optimizer == GRAPPLER.name else of_xla)(library):
            is_wanted = optimizer == GRAPPLER.name or each[2] == _SIMPLIFIER
            if is_wanted and not _INNER.search(symbols.demangled(each[0].mangled)):
                yield library, each


def _tests_of_an_answer(code: bytes, address: int) -> Iterator[Instruction]:
    """The jump of each `call; test al, al; jump if`. Most other jumps belong to strings and containers."""
    instructions = list(Decoder(64, code, ip=address))
    for call, test, jump in zip(instructions, instructions[1:], instructions[2:], strict=False):
        is_test = test.mnemonic == Mnemonic.TEST and test.op0_register == Register.AL
        if call.mnemonic == Mnemonic.CALL and is_test and jump.flow_control == FlowControl.CONDITIONAL_BRANCH:
            yield jump


def _ways(jump: Instruction, code: bytes) -> Iterator[tuple[str, bytes, int]]:
    """Each with the code that forces it, and the address to which the jump then never leads."""
    yield "taken", _SHORT_JUMP + code[1:] if len(code) == 2 else _NOP + _NEAR_JUMP + code[2:], jump.next_ip
    yield "not-taken", _NOP * len(code), jump.near_branch_target


def _stem(op: str) -> str:
    return re.sub(r"^_|V\d$", "", op)

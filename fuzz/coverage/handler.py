"""The SIGTRAP handler that records a block's first hit, for x86-64 Linux.

It is machine code because it runs on any of TensorFlow's threads, where Python cannot. It takes no lock:
two threads that hit one breakpoint write the same bytes.
"""

from iced_x86 import BlockEncoder, Code, Instruction, MemoryOperand
from iced_x86 import Register as R

# The worker appends four words to the code: the number of breakpoints, then pointers to their sorted
# addresses, to the bytes that they replaced and to their hit flags.
_TABLE = 256
_COUNT, _ADDRESSES, _ORIGINALS, _HITS = (
    MemoryOperand(R.RIP, displ=_TABLE + 8 * word, displ_size=8) for word in range(4)
)
# In the ucontext_t that is the handler's third argument.
_SAVED_RIP = MemoryOperand(R.RDX, displ=168, displ_size=1)

_SIGTRAP = 5
_RT_SIGACTION, _GETPID, _KILL = 13, 39, 62
# Labels are made-up addresses, which the encoder replaces.
_SEARCH, _BELOW, _FOUND, _FOREIGN = range(0x1000, 0x1004)


def machine_code() -> bytes:
    """Position-independent code for a `void (int, siginfo_t *, ucontext_t *)`, padded up to its table."""
    encoder = BlockEncoder(64)
    encoder.add_many([*_search(), *_record_and_resume(), *_die_of_foreign_trap()])
    return encoder.encode(0).ljust(_TABLE, b"\0")


def _search() -> list[Instruction]:
    """Bisect for the breakpoint's address (rax) between the indices rsi and rdi. Leaves its index in rcx."""
    return [
        Instruction.create_reg_mem(Code.MOV_R64_RM64, R.RAX, _SAVED_RIP),
        Instruction.create_reg(Code.DEC_RM64, R.RAX),
        Instruction.create_reg_mem(Code.MOV_R64_RM64, R.R8, _ADDRESSES),
        Instruction.create_reg_reg(Code.XOR_R32_RM32, R.ESI, R.ESI),
        Instruction.create_reg_mem(Code.MOV_R64_RM64, R.RDI, _COUNT),
        _label(_SEARCH, Instruction.create_reg_reg(Code.CMP_R64_RM64, R.RSI, R.RDI)),
        Instruction.create_branch(Code.JAE_REL8_64, _FOREIGN),
        Instruction.create_reg_mem(Code.LEA_R64_M, R.RCX, MemoryOperand(R.RSI, R.RDI)),
        Instruction.create_reg_u32(Code.SHR_RM64_IMM8, R.RCX, 1),
        Instruction.create_reg_mem(Code.CMP_R64_RM64, R.RAX, MemoryOperand(R.R8, R.RCX, 8)),
        Instruction.create_branch(Code.JE_REL8_64, _FOUND),
        Instruction.create_branch(Code.JB_REL8_64, _BELOW),
        Instruction.create_reg_mem(Code.LEA_R64_M, R.RSI, MemoryOperand(R.RCX, displ=1, displ_size=1)),
        Instruction.create_branch(Code.JMP_REL8_64, _SEARCH),
        _label(_BELOW, Instruction.create_reg_reg(Code.MOV_R64_RM64, R.RDI, R.RCX)),
        Instruction.create_branch(Code.JMP_REL8_64, _SEARCH),
    ]


def _record_and_resume() -> list[Instruction]:
    """Flag the hit, put the original byte back, and return to it."""
    return [
        _label(_FOUND, Instruction.create_reg_mem(Code.MOV_R64_RM64, R.R8, _HITS)),
        Instruction.create_mem_u32(Code.MOV_RM8_IMM8, MemoryOperand(R.R8, R.RCX), 1),
        Instruction.create_reg_mem(Code.MOV_R64_RM64, R.R8, _ORIGINALS),
        Instruction.create_reg_mem(Code.MOV_R8_RM8, R.CL, MemoryOperand(R.R8, R.RCX)),
        Instruction.create_mem_reg(Code.MOV_RM8_R8, MemoryOperand(R.RAX), R.CL),
        Instruction.create_mem_reg(Code.MOV_RM64_R64, _SAVED_RIP, R.RAX),
        Instruction.create(Code.RETNQ),
    ]


def _die_of_foreign_trap() -> list[Instruction]:
    """A trap that is not ours is a crash: restore the default action, and raise the signal again."""
    zero = Instruction.create_i32(Code.PUSHQ_IMM8, 0)
    return [
        _label(_FOREIGN, Instruction.create_reg_u32(Code.MOV_R32_IMM32, R.EDI, _SIGTRAP)),
        *[zero] * 4,  # The kernel's struct sigaction, with SIG_DFL.
        Instruction.create_reg_reg(Code.MOV_R64_RM64, R.RSI, R.RSP),
        Instruction.create_reg_reg(Code.XOR_R32_RM32, R.EDX, R.EDX),
        Instruction.create_reg_u32(Code.MOV_R32_IMM32, R.R10D, 8),  # The size of a signal set.
        *_system_call(_RT_SIGACTION),
        Instruction.create_reg_i32(Code.ADD_RM64_IMM8, R.RSP, 4 * 8),
        *_system_call(_GETPID),
        Instruction.create_reg_reg(Code.MOV_R32_RM32, R.EDI, R.EAX),
        Instruction.create_reg_u32(Code.MOV_R32_IMM32, R.ESI, _SIGTRAP),
        *_system_call(_KILL),
        Instruction.create(Code.RETNQ),
    ]


def _system_call(number: int) -> list[Instruction]:
    return [Instruction.create_reg_u32(Code.MOV_R32_IMM32, R.EAX, number), Instruction.create(Code.SYSCALL)]


def _label(label: int, instruction: Instruction) -> Instruction:
    instruction.ip = label
    return instruction

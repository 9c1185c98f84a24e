"""A stand-alone script in its parts, of which a regression test is made too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import xla
from grapfuzz.corpus.script.text import block, quoted

_MODULES = "base64 concurrent.futures itertools multiprocessing os re resource signal tempfile time"
_OTHER_IMPORTS = {
    "np": "import numpy as np",
    "tf": "import tensorflow as tf",
    "gen_array_ops": "from tensorflow.python.ops import gen_array_ops",
}
_MOST_BYTES = "3 << 30"


@dataclass(frozen=True)
class Bug:
    """What a script is to show."""

    kind: Kind
    # The passes that the workaround switches off.
    cure: tuple[str, ...] = ()
    # How often to try the optimized side.
    repeats: int = 1
    # Any other outcome than the right one counts, a death too.
    is_shifting: bool = False
    # The right outcome is an error.
    should_raise: bool = False
    # It shows with oneDNN both on and off.
    is_in_either_mode: bool = False
    # It is no optimizer's doing, so only the side without one is run.
    fails_anyway: bool = False


@dataclass(frozen=True)
class Ending:
    # They run both sides, print them, and fail if the bug is there.
    lines: list[str]
    # The same for a method of a TestCase.
    checks: list[str]
    # A pattern for the output of a script that failed by the bug, and not because it broke.
    sign: str


@dataclass(frozen=True)
class Script:
    # What must come before TensorFlow is imported, and what a process sets once after that.
    environment: list[str]
    settings: list[str]
    # Paragraphs.
    program: list[list[str]]
    ending: Ending
    # It watches for the death of the rest. A test has no need of it.
    watchdog: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        paragraphs, last = [self.watchdog, self.settings, *self.program[:-1]], self.program[-1]
        # A few lines that make the inputs lead straight into their use.
        gap = [""] if last and last[-1].startswith((" ", '"')) else []
        body = joined([*paragraphs, [*last, *gap, *self.ending.lines]])
        return joined([imports(self.environment, body), [body]]) + "\n"

    def shows(self, status: int, output: str) -> bool:
        return status == 1 and bool(re.search(self.ending.sign, output, re.MULTILINE | re.DOTALL))


def joined(paragraphs: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(each) for each in paragraphs if each)


def imports(before_tensorflow: Sequence[str], body: str) -> list[str]:
    code = "\n".join([*before_tensorflow, body])

    def is_used(module: str) -> bool:
        return bool(re.search(rf"(?<![\w.]){module}\.\w", code))

    return [
        *(f"import {name}" for name in _MODULES.split() if is_used(name)),
        *before_tensorflow,
        *(line for name, line in _OTHER_IMPORTS.items() if is_used(name)),
    ]


def environment(case: Case, bug: Bug, *, weighs: bool = False) -> tuple[list[str], list[str]]:
    """The lines that set it before TensorFlow is imported, and those that need its version."""
    cap = case.settings.memory_cap_mib
    values = {} if bug.is_in_either_mode else {"TF_ENABLE_ONEDNN_OPTS": str(int(case.settings.onednn))}
    if cap or weighs:
        values["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
    if cap:
        values["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = str(cap)
    if case.settings.xla == "cluster":
        values["TF_XLA_FLAGS"] = xla.CLUSTERING
    # The bug was seen under the user's own flags. One that names a path would not hold on another machine.
    inherited = [each for each in xla.users_flags() if case.settings.xla and "/" not in each]
    if flags := " ".join(dict.fromkeys([*inherited, *xla.flags(case.settings.xla_off).split()])):
        values["XLA_FLAGS"] = flags
    if bug.kind is Kind.INVALID_GRAPH:
        values["TF_CPP_MIN_LOG_LEVEL"] = "0"
    after = []
    if any(device.startswith("XLA") for device in case.devices):
        flags = f"{values.get('TF_XLA_FLAGS', '')} --tf_xla_enable_xla_devices".strip()
        if case.settings.runtime == "function":
            values["TF_XLA_FLAGS"] = flags
        else:
            after = block(
                'if not tf.__version__.startswith("1."):  # TensorFlow 1 has them, and rejects the flag.',
                [f'os.environ["TF_XLA_FLAGS"] = "{flags}"'],
            )
    if case.uses_a_gpu:
        values["TF_DETERMINISTIC_OPS"] = "1"
        after.append("tf.config.experimental.enable_tensor_float_32_execution(False)")
    before = [f'os.environ["{name}"] = {quoted(value)}' for name, value in values.items()]
    if bug.kind is Kind.OOM and not cap:
        before.append(f"resource.setrlimit(resource.RLIMIT_DATA, ({_MOST_BYTES}, {_MOST_BYTES}))")
    return before, after

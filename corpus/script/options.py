"""The lines that set the optimizers' options: those that a case needs, and a user's workaround."""

from collections.abc import Mapping, Sequence

from grapfuzz.corpus.case import Case, Runtime
from grapfuzz.corpus.optimizers import xla
from grapfuzz.corpus.optimizers.grappler import DATA_WHOLLY_OFF, PASSES
from grapfuzz.corpus.script.text import block, identifier, mapping, quoted
from grapfuzz.corpus.target import Target

Fields = Mapping[str, str | bool]

_TOGGLES = frozenset(each.field for each in PASSES.values() if each.has_toggle)
_SWITCHES: dict[str | bool, bool] = {"ON": True, "OFF": False, True: True, False: False}

REWRITES = "rewrites = config.graph_options.rewrite_options"
NEW_OPTIONS = "options = tf.data.Options()"


def workaround(case: Case, target: Target, off: Sequence[str]) -> str:
    """The narrowest lines that switch the passes named in `off` off in a program like the case's."""
    if case.settings.xla:
        return "\n".join(xla_workaround(case, off))
    data = data_off(off) if target.data_fields else {}
    lines = grappler_workaround(case.settings.runtime, off)
    if data:
        lines += [NEW_OPTIONS, *data_lines(data), "dataset = dataset.with_options(options)"]
    return "\n".join(lines)


def xla_workaround(case: Case, off: Sequence[str]) -> list[str]:
    if xla.LOWERING not in off:
        variable, flags = "XLA_FLAGS", xla.flags(sorted({*case.settings.xla_off, *off}))
    elif case.settings.xla == "cluster":
        variable, flags = "TF_XLA_FLAGS", xla.NO_CLUSTERING
    else:
        return ["# No flag helps. Take jit_compile=True off the function, or move this op out of it."]
    return [
        "# Before the first op runs.",
        "import os",
        f'os.environ["{variable}"] = os.environ.get("{variable}", "") + {quoted(" " + flags)}',
    ]


def grappler_workaround(runtime: Runtime, off: Sequence[str]) -> list[str]:
    fields = {PASSES[name].field: PASSES[name].off for name in off if not PASSES[name].data}
    if runtime == "function":
        return context_lines(fields)
    return (
        ["# On the ConfigProto that the Session gets:", REWRITES, *rewriter_lines(fields)] if fields else []
    )


def data_off(off: Sequence[str]) -> dict[str, bool]:
    return {PASSES[name].field: False for name in off if PASSES[name].data}


def context_lines(fields: Fields) -> list[str]:
    """Set fields of RewriterConfig for every `tf.function`."""
    toggles = {name: value for name, value in fields.items() if name in _TOGGLES and value in _SWITCHES}
    others = {name: value for name, value in fields.items() if name not in toggles}
    lines = []
    if others:
        lines += [
            "# Before the first op runs. tf.config.optimizer has no switch for this.",
            "from tensorflow.python.eager import context",
            "config = context.context().config",
            REWRITES,
            *rewriter_lines(others),
            "context.context()._config = config",
        ]
    if toggles:
        lines.append(set_options({name: _SWITCHES[value] for name, value in toggles.items()}))
    return lines


def set_options(values: Mapping[str, object]) -> str:
    items = mapping({quoted(name): value for name, value in values.items()})
    return f"tf.config.optimizer.set_experimental_options({items})"


def rewriter_lines(fields: Fields) -> list[str]:
    def spelled(value: str | bool) -> str:
        if isinstance(value, bool):
            return str(value)
        return f"rewrites.{value}" if value.isupper() and value.isidentifier() else quoted(value)

    return [f"rewrites.{identifier(name)} = {spelled(value)}" for name, value in fields.items()]


def data_lines(fields: Mapping[str, bool]) -> list[str]:
    return [
        f"options.experimental_optimization.{identifier(name)} = {value}" for name, value in fields.items()
    ]


def side_data_options(case: Case, off: Sequence[str]) -> list[str]:
    """Make `options`, which switch tf.data's own rewrites with the side."""
    plain = [*data_lines(DATA_WHOLLY_OFF), "options.autotune.enabled = False"]
    if case.settings.xla:
        return [NEW_OPTIONS, *plain]
    lines = [NEW_OPTIONS, *block("if not optimize:", plain)]
    if case.settings.data:
        lines += block("else:", data_lines(case.settings.data))
    return lines + data_lines(data_off(off))


def side_config(case: Case, *, faithful: bool) -> list[str]:
    """Make `config`, the side's ConfigProto. If `faithful`, with all that grapfuzz's own runs set."""
    fields = []
    if faithful:
        fields.append("intra_op_parallelism_threads=1")
    if faithful or case.settings.threads > 1:
        fields.append(f"inter_op_parallelism_threads={case.settings.threads}")
    if faithful or "CPU:1" in case.devices:
        fields.append('device_count={"CPU": 2}')
    lines = [
        f"config = tf.compat.v1.ConfigProto({', '.join(fields)})",
        REWRITES,
    ]
    plain = ["config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0"]
    if case.settings.xla:
        clusters = "config.graph_options.optimizer_options.global_jit_level = int(optimize)"
        lines += ["rewrites.disable_meta_optimizer = True", *plain]
        return [*lines, clusters] if case.settings.xla == "cluster" else lines
    lines += [
        "rewrites.disable_meta_optimizer = not optimize",
        "rewrites.min_graph_nodes = -1",
        *rewriter_lines(case.settings.rewriter),
    ]
    return [*lines, *block("if not optimize:", plain)] if faithful else lines

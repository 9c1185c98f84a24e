"""The lines that set the optimizers' options: those that a case needs, and a user's workaround."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from grapfuzz.corpus.case import Case, Option
from grapfuzz.corpus.optimizers import xla
from grapfuzz.corpus.optimizers.grappler import DATA_WHOLLY_OFF, PASSES
from grapfuzz.corpus.script.text import block, identifier, listed, mapping, quoted
from grapfuzz.corpus.target import Target

Fields = Mapping[str, Option]

_TOGGLES = frozenset(each.field for each in PASSES.values() if each.has_toggle)
_SWITCHES: dict[Option, bool] = {"ON": True, "OFF": False, True: True, False: False}

REWRITES = "rewrites = config.graph_options.rewrite_options"
NEW_OPTIONS = "options = tf.data.Options()"
# What Python calls the fields of tf.data's Options, and the enumerations that some of them hold.
_DATA_NAMES = {
    "autotune_options": "autotune",
    "distribute_options": "experimental_distribute",
    "service_options": "experimental_service",
    "threading_options": "threading",
    **{name: name for name in ("deterministic", "dataset_name", "framework_type")},
    **{
        name: f"experimental_{name}"
        for name in ("slack", "warm_start", "symbolic_checkpoint", "external_state_policy")
    },
}
_DATA_ENUMS = {
    "autotune_options.autotune_algorithm": "AutotuneAlgorithm",
    "distribute_options.auto_shard_policy": "AutoShardPolicy",
    "external_state_policy": "ExternalStatePolicy",
}


@dataclass(frozen=True)
class Style:
    """What a script holds beyond the least. Few bugs need any of it."""

    # The workaround for these passes.
    off: tuple[str, ...] = ()
    # Grappler is told not to skip graphs of under four nodes.
    small_graphs: bool = False
    # Names that sort as the case's do, the shapes of loop variables, and a tight tolerance.
    careful: bool = False
    # All that grapfuzz's own runs set: threads, and tf.data's options.
    faithful: bool = False


def compiles(case: Case, style: Style) -> bool:
    """XLA's switches stand at the top of a script, but for the one that is to do without it."""
    return xla.LOWERING not in style.off or case.settings.xla == "cluster"


def workaround(case: Case, target: Target, off: Sequence[str]) -> str:
    """The narrowest lines that switch the passes named in `off` off in a program like the case's."""
    if case.settings.xla:
        return "\n".join(xla_workaround(case, off))
    data = data_off(off) if target.data_fields else {}
    lines = grappler_workaround(case, off)
    lines += [
        f"# No option switches {name} off. Take the op that applies it out of the pipeline."
        for name in off
        if PASSES[name].is_applied
    ]
    if data:
        lines += [NEW_OPTIONS, *data_lines(data), "dataset = dataset.with_options(options)"]
    return "\n".join(lines)


def xla_workaround(case: Case, off: Sequence[str]) -> list[str]:
    if not (case.settings.xla and off):
        return []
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


def grappler_workaround(case: Case, off: Sequence[str]) -> list[str]:
    if case.settings.xla:
        return []
    fields = {PASSES[name].field: PASSES[name].off for name in off if not PASSES[name].data}
    if case.settings.runtime == "function":
        return context_lines(fields)
    return (
        ["# On the ConfigProto that the Session gets:", REWRITES, *rewriter_lines(fields)] if fields else []
    )


def data_off(off: Sequence[str]) -> dict[str, bool]:
    return {PASSES[name].field: False for name in off if PASSES[name].data and not PASSES[name].is_applied}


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
    def line(path: str, value: Option) -> str:
        field = ".".join(["rewrites", *map(identifier, path.split("."))])
        if isinstance(value, str) and value.isupper() and value.isidentifier():
            return f"{field} = {field.rpartition('.')[0]}.{value}"
        return f"{field}{'[:]' if isinstance(value, tuple) else ''} = {_literal(value)}"

    return [line(path, value) for path, value in fields.items()]


def data_lines(fields: Fields) -> list[str]:
    def line(path: str, value: Option) -> str:
        first, *rest = map(identifier, path.split("."))
        field = ".".join([_DATA_NAMES.get(first, f"experimental_optimization.{first}"), *rest])
        if path in _DATA_ENUMS and isinstance(value, str):
            enumerator = identifier(value.removeprefix("POLICY_"))
            return f"options.{field} = tf.data.experimental.{_DATA_ENUMS[path]}.{enumerator}"
        return f"options.{field} = {_literal(value)}"

    applied = {each.field for each in PASSES.values() if each.is_applied}
    return [line(path, value) for path, value in fields.items() if path not in applied]


def _literal(value: Option) -> str:
    if isinstance(value, tuple):
        return listed(map(quoted, value))
    return quoted(value) if isinstance(value, str) else str(value)


def side_data_options(case: Case, off: Sequence[str]) -> list[str]:
    """Make `options`, which switch tf.data's own rewrites with the side."""
    plain = [*data_lines(DATA_WHOLLY_OFF), "options.autotune.enabled = False"]
    if case.settings.xla:
        return [NEW_OPTIONS, *plain]
    lines = [NEW_OPTIONS, *block("if not optimize:", plain)]
    if chosen := data_lines(case.settings.data):
        lines += block("else:", chosen)
    return lines + data_lines(data_off(off))


def side_config(case: Case, style: Style) -> list[str]:
    """Make `config`, the side's ConfigProto."""
    fields, faithful = [], style.faithful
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
        *(["rewrites.min_graph_nodes = -1"] if style.small_graphs else []),
        *rewriter_lines(case.settings.rewriter),
    ]
    return [*lines, *block("if not optimize:", plain)] if faithful else lines

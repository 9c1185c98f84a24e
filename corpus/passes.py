"""Grappler's passes under their own names, and the switch of each."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.target import Target


@dataclass(frozen=True)
class Pass:
    name: str
    # A field of RewriterConfig, or for a tf.data pass of OptimizationOptions, and the value that stops it.
    field: str
    off: str | bool = "OFF"
    default: bool = True
    data: bool = False


def _data(name: str, *, default: bool) -> Pass:
    return Pass(name, name, off=False, default=default, data=True)


# In the order in which they run.
PASSES = {
    each.name: each
    for each in (
        Pass("model_pruner", "disable_model_pruning", off=True),
        Pass("tfg_optimizer", "disable_tfg_optimizer", off=True),
        Pass("implementation_selector", "implementation_selector"),
        Pass("function_optimizer", "function_optimization"),
        Pass("common_subgraph_elimination", "common_subgraph_elimination"),
        Pass("debug_stripper", "debug_stripper", default=False),
        Pass("constant_folding", "constant_folding"),
        Pass("shape_optimizer", "shape_optimization"),
        Pass("pin_to_host_optimizer", "pin_to_host_optimization", default=False),
        Pass("arithmetic_optimizer", "arithmetic_optimization"),
        Pass("layout", "layout_optimizer"),
        Pass("remapper", "remapping"),
        Pass("loop_optimizer", "loop_optimization"),
        Pass("dependency_optimizer", "dependency_optimization"),
        Pass("memory_optimizer", "memory_optimization", off="NO_MEM_OPT"),
        Pass("scoped_allocator_optimizer", "scoped_allocator_optimization", default=False),
        _data("noop_elimination", default=True),
        _data("shuffle_and_repeat_fusion", default=True),
        _data("map_parallelization", default=True),
        _data("map_fusion", default=False),
        _data("filter_fusion", default=False),
        _data("map_and_filter_fusion", default=False),
        _data("map_and_batch_fusion", default=True),
        _data("filter_parallelization", default=False),
        _data("parallel_batch", default=True),
        _data("inject_prefetch", default=True),
    )
}


def active(case: Case, target: Target) -> list[str]:
    """The passes that the optimized side of the case runs and that the target can switch off."""
    has_datasets = any(node.op.endswith(("Dataset", "DatasetV2")) for node in case.walk())

    def runs(each: Pass) -> bool:
        if each.data:
            return has_datasets and each.field in target.data_fields and _is_on(each, case.settings.data)
        return each.field in target.rewriter_fields and _is_on(each, case.settings.rewriter)

    return [name for name, each in PASSES.items() if runs(each)]


def switch_off(case: Case, names: Iterable[str]) -> Case:
    passes = [PASSES[name] for name in names]
    settings = replace(
        case.settings,
        rewriter=case.settings.rewriter | {each.field: each.off for each in passes if not each.data},
        data=case.settings.data | {each.field: False for each in passes if each.data},
    )
    return replace(case, settings=settings)


def _is_on(each: Pass, fields: dict[str, str | bool] | dict[str, bool]) -> bool:
    return fields[each.field] != each.off if each.field in fields else each.default

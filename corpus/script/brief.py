"""One call as a person would show it: `model(x)`, and then `tf.function(model)(x)`."""

from dataclasses import dataclass

from grapfuzz.corpus.case import MOST_DRAINED, Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.script import options, text
from grapfuzz.corpus.script.endings import Sides, ending, is_by_value, watchdog
from grapfuzz.corpus.script.friendly import runtimes
from grapfuzz.corpus.script.friendly.model import Model, model_of
from grapfuzz.corpus.script.options import Style
from grapfuzz.corpus.script.schedule import compared, only_reads_data, watched
from grapfuzz.corpus.script.script import Bug, Script, environment
from grapfuzz.corpus.script.text import block, listed
from grapfuzz.corpus.target import Target

# These take many calls, or the log, to show.
_SLOW_TO_SHOW = (Kind.LEAK, Kind.OOM, Kind.SLOW, Kind.INVALID_GRAPH)
_SWITCHED = Sides("run(optimize=False)", "run(optimize=True)", "optimizer off", "optimizer on")


@dataclass(frozen=True)
class _Form:
    settings: list[str]
    program: list[list[str]]
    sides: Sides


def is_brief(case: Case, target: Target, bug: Bug) -> bool:
    is_one_step = [step.action for step in case.schedule] == ["call"] or _is_a_pipeline(case)
    is_steady = bug.repeats == 1 and bug.kind not in _SLOW_TO_SHOW
    return is_one_step and is_steady and (all(compared(case, target)) or not is_by_value(bug))


def brief(case: Case, target: Target, bug: Bug, style: Style, *, is_eager: bool) -> Script:
    """Raises Unfriendly. Where it can, it takes the right outcome from eager execution if `is_eager`."""
    is_bare = len(case.graph.results) == 1 and not watched(case)
    is_pipeline = _is_a_pipeline(case)
    model = model_of(case, target, style, is_bare=is_bare, sets_options=is_pipeline)
    if is_pipeline:
        form = _iterated(case, model, style)
    elif case.settings.runtime == "session":
        form = _in_session(case, model, style)
    elif is_eager:
        form = _beside_eager(case, model, style)
    else:
        form = _switched(case, model, style)
    before, after = environment(case, bug)
    return Script(
        before,
        [*after, *options.xla_workaround(case, style.off), *form.settings],
        form.program,
        ending(case, bug, form.sides, compared(case, target), tight=style.careful),
        watchdog(bug),
    )


def _is_a_pipeline(case: Case) -> bool:
    is_one_pass = len(case.datasets) == len(case.schedule) == 1 and case.schedule[0].action != "race"
    return (
        is_one_pass
        and only_reads_data(case)
        and case.settings.runtime == "function"
        and not case.settings.xla
    )


def _iterated(case: Case, model: Model, style: Style) -> _Form:
    (dataset,) = model.datasets.values()
    count = MOST_DRAINED if case.schedule[0].action == "drain" else 1
    lines = [*model.pipelines, f"return list(itertools.islice({dataset}.as_numpy_iterator(), {count}))"]
    sides = Sides(_SWITCHED.off, _SWITCHED.on, "rewrites off", "rewrites on", gives="elements")
    return _Form(runtimes.process_settings(case, style), [block("def run(optimize):", lines)], sides)


def _in_session(case: Case, model: Model, style: Style) -> _Form:
    setup, driver = runtimes.in_session(case, model)
    lines = [*model.pipelines, *setup, *driver.feeds[case.schedule[0].feeds], f"return {driver.call}"]
    run = block("def run(optimize):", runtimes.with_session(case, style, lines))
    sides = Sides(_SWITCHED.off, _SWITCHED.on, _SWITCHED.off_label, _SWITCHED.on_label, gives="arrays")
    return _Form([], [model.definition, run], sides)


def _beside_eager(case: Case, model: Model, style: Style) -> _Form:
    settings = runtimes.process_settings(case, style)
    if case.settings.xla == "cluster":
        settings.append('tf.config.optimizer.set_jit("autoclustering")')
    elif style.small_graphs and not case.settings.xla:
        settings.append(options.set_options({"min_graph_nodes": -1}))
    is_compiled = case.settings.xla == "compile"
    step = runtimes.traced(case, model, "True" if is_compiled and options.compiles(case, style) else "")
    labels = "eager", "jit_compile" if is_compiled else "tf.function"
    if not (watched(case) or case.datasets):
        sides = Sides(_call(case, model, "model"), _call(case, model, step), *labels)
        return _Form(settings, [model.definition, _inputs(case, model)], sides)
    # Each side needs state of its own.
    lines = [
        *_inputs(case, model),
        f"step = {step} if optimize else model",
        f"return {_call(case, model, 'step')}",
    ]
    sides = Sides(_SWITCHED.off, _SWITCHED.on, *labels)
    return _Form(settings, [model.definition, block("def run(optimize):", lines)], sides)


def _switched(case: Case, model: Model, style: Style) -> _Form:
    jit = "optimize" if case.settings.xla == "compile" and options.compiles(case, style) else ""
    lines = [
        *runtimes.switch(case, style),
        *_inputs(case, model),
        f"return {_call(case, model, runtimes.traced(case, model, jit))}",
    ]
    run = block("def run(optimize):", lines)
    return _Form(runtimes.process_settings(case, style), [model.definition, run], _SWITCHED)


def _inputs(case: Case, model: Model) -> list[str]:
    feeds = case.feeds[case.schedule[0].feeds]
    return [
        *(
            f"{model.names[node.name]} = {text.constant(feeds[node.name])}"
            for node in case.graph.parameters()
        ),
        *runtimes.variables(case, model, "tf.Variable({})"),
        *model.pipelines,
        *runtimes.iterators(model),
    ]


def _call(case: Case, model: Model, function: str) -> str:
    call = f"{function}({', '.join(model.names.values())})"
    values = (f"{model.names[name]}.value()" for name in watched(case))
    return listed([f"*{call}", *values]) if watched(case) else call

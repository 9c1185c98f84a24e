"""A graph as Python statements, with its loops, branches and calls as nested functions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from grapfuzz.corpus.case import Graph, Node, Ref, Tensor
from grapfuzz.corpus.op_traits import CALLS, LOOPS, is_dataset
from grapfuzz.corpus.script import text
from grapfuzz.corpus.script.friendly.calls import Call, spell
from grapfuzz.corpus.script.friendly.scope import Names, Scope, Unfriendly, Value
from grapfuzz.corpus.script.friendly.spellings import NAMES
from grapfuzz.corpus.script.nodes import Typed
from grapfuzz.corpus.script.text import block, listed
from grapfuzz.corpus.target import Target

_LONGEST_UNNAMED = 56
_LONGEST_LAMBDA = 48
_IFS = ("If", "StatelessIf")
_CASES = ("Case", "StatelessCase")
_DEFAULT_PARALLEL_ITERATIONS = 10


@dataclass
class Writer:
    target: Target
    # Whether `tf.function` sees to it that every stateful op runs, in the order of the program.
    is_traced: bool
    # Whether to add clutter that few cases need: names that sort as the case's do, as Grappler orders the
    # operands of `+` by name, and the shapes of loop variables, which Python may fail to infer.
    # It also prefers a raw op to a function that may build something else.
    careful: bool
    names: Names = field(default_factory=Names)

    def write(self, graph: Graph, given: dict[Ref, Value]) -> Scope:
        """The statements of a graph whose parameters, variables and iterators have the `given` values."""
        scope, types = Scope.of(graph, self.names, given), graph.types()
        for node in graph.nodes:
            if node.name in given:
                continue
            if any(ref not in scope.values for ref in node.inputs):  # The back edge of a hand-made loop.
                raise Unfriendly
            self._add(scope, Typed.of(node, types, self.target))
        return scope

    def returned(
        self, graph: Graph, scope: Scope, results: Sequence[Ref], brackets: str
    ) -> tuple[list[str], str]:
        """The statements that make the results wait for the graph's effects, and what to return."""
        nodes = graph.by_name()
        effects = [
            scope.controls[name]
            for name in graph.effects
            if name in scope.controls and not (self.is_traced and self.target.ops[nodes[name].op].stateful)
        ]
        values = [scope.named(ref) if effects else scope.values[ref] for ref in results]
        items = [value.text if value.role == "dataset" else value.tensor for value in values]
        lines = []
        if effects and items:
            name = self.names.fresh("result")
            lines = block(
                f"with tf.control_dependencies({listed(effects)}):", [f"{name} = tf.identity({items[0]})"]
            )
            items[0] = name
        is_bare = len(items) == 1 and brackets == "()"
        return lines, items[0] if is_bare else f"{brackets[0]}{', '.join(items)}{brackets[1]}"

    def _add(self, scope: Scope, typed: Typed) -> None:
        node, reads = typed.node, scope.reads
        contexts = self._contexts(scope, node)
        for ref in node.inputs if contexts else ():
            # What is built inside the block gets its edges too. Only a stateful op's constants can bear that.
            if not (typed.op.stateful and scope.values[ref].constant):
                scope.named(ref)
        ports = list(range(len(node.outputs)))
        value = node.attrs["value"] if node.op == "Const" else None
        constant = value if isinstance(value, Tensor) else None
        if constant:
            call = Call(text.constant(constant), unpacks=False)
        elif node.op in LOOPS:
            call, ports = self._loop(scope, node)
        else:
            call = self._call(scope, typed)
        role: Any = "dataset" if is_dataset(node.op) and node.outputs[0].dtype == "variant" else "tensor"
        stem = "dataset" if role == "dataset" else _stem(node)
        is_awaited = node.name in scope.awaited
        is_bound = contexts or is_awaited or call.unpacks or (typed.op.stateful and role == "tensor")
        stands_alone = role == "dataset" or node.name == scope.only_result
        is_short = len(call.text) <= _LONGEST_UNNAMED * (1.75 if stands_alone else 1)
        is_read_once = reads[node.name] == 1 or (constant and scope.is_pipeline)
        if not is_bound and is_short and len(ports) == 1 and is_read_once:
            scope.values[node.name] = Value(call.text, role, stem, call.is_operation, constant)
            return
        handed_on = [node.ref(port) for port in range(len(node.outputs)) if port not in ports]
        waiting = [] if self.is_traced else [ref for ref in handed_on if reads[ref]]
        names = [
            self.names.fresh(stem)
            if reads[node.ref(port)] or (index == 0 and (is_awaited or waiting))
            else "_"
            for index, port in enumerate(ports or [0])
        ]
        scope.values |= {node.ref(port): Value(name, role) for port, name in zip(ports, names, strict=False)}
        scope.values |= {ref: replace(scope.values[ref], after=(names[0],)) for ref in waiting}
        scope.controls[node.name] = names[0]
        assigned = listed(names) if call.unpacks and len(names) == 1 else ", ".join(names)
        assigned = re.sub(r"(, _){2,}$", ", *_", assigned)
        statement = call.text if set(names) == {"_"} else f"{assigned} = {call.text}"
        scope.lines += block(f"with {', '.join(contexts)}:", [statement]) if contexts else [statement]

    def _contexts(self, scope: Scope, node: Node) -> list[str]:
        after = [scope.controls[name] for name in node.after if name in scope.controls]
        after += [name for ref in node.inputs for name in scope.values[ref].after]
        contexts = [text.device(node.device)] if node.device else []
        if after:
            contexts.append(f"tf.control_dependencies({listed(dict.fromkeys(after))})")
        if self.careful and node.name in scope.sorted_operands:
            contexts.append(f'tf.name_scope("z{scope.sorted_operands.index(node.name):03}")')
        return contexts

    def _call(self, scope: Scope, typed: Typed) -> Call:
        node, is_v1 = typed.node, self.target.version.startswith("1.")
        attrs: dict[str, Any] = node.attrs
        unpacks = len(node.outputs) > 1
        if node.op in (*_IFS, *_CASES):
            captured = [_captured(scope, node, index) for index in range(1, len(node.inputs))]
            selector = scope.values[node.inputs[0]].tensor
            if node.op in _CASES:
                branches = [self._function(scope, "branch", body, captured) for body in attrs["branches"]]
                return Call(f"tf.switch_case({selector}, {listed(branches)})", unpacks)
            then, otherwise = (
                self._function(scope, name, attrs[name], captured) for name in ("then_branch", "else_branch")
            )
            return Call(f"tf.cond({selector}, {then}, {otherwise})", unpacks)
        if node.op in CALLS and not is_v1:
            operands = [scope.values[ref] for ref in node.inputs]
            captured_or_not = [each if each.role != "tensor" else None for each in operands]
            function = self._function(scope, "inner", attrs["f"], captured_or_not)
            noinline = ', experimental_attributes={"_noinline": True}' if attrs["f"].noinline else ""
            arguments = ", ".join(each.text for each in operands if each.role == "tensor")
            return Call(f"tf.function({function}{noinline})({arguments})", unpacks)
        functions = {}
        for name, body in attrs.items():
            if isinstance(body, Graph):
                if not is_dataset(node.op):
                    raise Unfriendly
                captured = [scope.named(node.inputs[index]) for index in typed.input_groups[1]]
                element = [None] * (len(body.parameters()) - len(captured))
                functions[name] = self._function(
                    scope, "keep" if name == "predicate" else "transform", body, [*element, *captured]
                )
        call = spell(
            typed, [scope.values[ref] for ref in node.inputs], functions, is_v1=is_v1, careful=self.careful
        )
        if len(call.text) <= _LONGEST_UNNAMED * 1.5:
            return call
        operands = [
            scope.values[ref] if scope.values[ref].constant else scope.named(ref) for ref in node.inputs
        ]
        return spell(typed, operands, functions, is_v1=is_v1, careful=self.careful)

    def _loop(self, scope: Scope, node: Node) -> tuple[Call, list[int]]:
        """The call, and the ports that are loop variables. The functions capture what no trip changes."""
        attrs: dict[str, Any] = node.attrs
        parameters = attrs["body"].parameters()
        captured: list[Value | None] = []
        for port, ref in enumerate(node.inputs):
            is_invariant = (
                attrs["body"].results[port] == parameters[port].name and not scope.reads[node.ref(port)]
            )
            captured.append(
                _captured(scope, node, port) if is_invariant or scope.values[ref].role != "tensor" else None
            )
        scope.values |= {node.ref(port): value for port, value in enumerate(captured) if value}
        ports = [port for port, value in enumerate(captured) if value is None]
        if not ports:
            raise Unfriendly
        arguments = [
            self._function(scope, "cond", attrs["cond"], captured),
            self._function(scope, "body", attrs["body"], captured, ports),
            listed(scope.values[node.inputs[port]].text for port in ports),
        ]
        shapes = [parameters[port].attrs.get("shape") for port in ports]
        if any(shape is None or -1 in shape for shape in shapes):
            arguments.append(
                f"shape_invariants={listed(f'tf.TensorShape({text.shape(shape)})' for shape in shapes)}"
            )
        if attrs.get("parallel_iterations", _DEFAULT_PARALLEL_ITERATIONS) != _DEFAULT_PARALLEL_ITERATIONS:
            arguments.append(f"parallel_iterations={int(attrs['parallel_iterations'])}")
        call = f"tf.while_loop({', '.join(arguments)})"
        # TensorFlow 1 unwraps a lone loop variable.
        return Call(
            f"tf.nest.flatten({call})" if len(ports) == 1 and not self.is_traced else call, unpacks=True
        ), ports

    def _function(
        self,
        outer: Scope,
        stem: str,
        graph: Graph,
        captured: Sequence[Value | None],
        ports: list[int] | None = None,
    ) -> str:
        """A body as a lambda, or the name of a new function. A loop's body gives a list of these `ports`."""
        given = {
            node.name: replace(value, after=()) if value else Value(self.names.fresh("x"))
            for node, value in zip(graph.parameters(), captured, strict=True)
        }
        parameters = ", ".join(
            value.text for value, was in zip(given.values(), captured, strict=True) if not was
        )
        scope = self.write(graph, given)
        results = graph.results if ports is None else [graph.results[port] for port in ports]
        for port in ports if ports and self.careful else ():
            ref, shape = graph.results[port], graph.parameters()[port].attrs.get("shape")
            if shape is not None:
                told = f"tf.ensure_shape({scope.values[ref].tensor}, {text.attribute('shape', shape)})"
                scope.values[ref] = Value(told, stem="result")
        waits, returned = self.returned(graph, scope, results, "()" if ports is None else "[]")
        if not scope.lines and not waits and len(parameters + returned) <= _LONGEST_LAMBDA:
            return f"lambda {parameters}: {returned}" if parameters else f"lambda: {returned}"
        name = self.names.fresh(stem)
        outer.lines += block(f"def {name}({parameters}):", [*scope.lines, *waits, f"return {returned}"])
        return name


def _captured(scope: Scope, node: Node, index: int) -> Value:
    """An input of a loop or branch for its bodies to capture. A constant that none reads is never written."""
    ref = node.inputs[index]
    for body in node.bodies():
        parameter = body.parameters()[index - len(node.inputs)].name
        is_returned = body.results.count(parameter) > (body is node.attrs.get("body"))
        if is_returned or any(parameter in each.predecessors() for each in body.nodes):
            return scope.named(ref)
    return scope.values[ref] if scope.values[ref].constant else scope.named(ref)


def _stem(node: Node) -> str:
    if any(node.bodies()):
        return "result"
    return NAMES.get(node.op) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"V\d$", "", node.op)).lower()

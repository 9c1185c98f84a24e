"""Loops and branches as `tf.compat.v1` builds them: Switch and Merge nodes in the graph around them.

The runtime lowers a While or an If too, but leaves its bodies as calls behind Identity nodes. Here a
condition reads its Merge, and a constant hangs on the pivot, which is what the loop optimizer looks for.
"""

from __future__ import annotations

from typing import Any

AS_V1 = "_as_v1"

_CALLS = ("PartitionedCall", "SymbolicGradient")
_PREDICATE, _INDEX = ("bool", ()), ("int32", ())


def lowered(graph: dict[str, Any]) -> dict[str, Any]:
    """Each marked node leaves an IdentityN of its results under its name, for whatever waits or fetches."""
    if not any(AS_V1 in node.get("attrs", ()) for node in graph["nodes"]):
        return graph
    nodes: list[dict[str, Any]] = []
    moved: dict[str, str] = {}
    types = {
        _ref(node["name"], port): each
        for node in graph["nodes"]
        for port, each in enumerate(node.get("outputs", ()))
    }
    read = {*graph["results"], *(ref for node in graph["nodes"] for ref in node.get("inputs", ()))}
    for node in graph["nodes"]:
        node = dict(node, inputs=[moved.get(ref, ref) for ref in node.get("inputs", ())])
        if AS_V1 not in node.get("attrs", ()):
            nodes.append(node)
            continue
        frame = _Frame(node, types)
        results = frame.loop(read) if node["op"].endswith("While") else frame.branch()
        # It must not pass for a reader of what only entered as a constant. A Session fetches by its ports.
        first = next(ref for ref in results if ref not in node["inputs"])
        made = [first if ref in node["inputs"] else ref for ref in results]
        done: dict[str, Any] = dict(
            node, op="IdentityN", inputs=made, outputs=[types[ref] for ref in made], attrs={}, after=[]
        )
        nodes += [*frame.nodes, done]
        moved.update((_ref(node["name"], port), ref) for port, ref in enumerate(results))
    return dict(graph, nodes=nodes, results=[moved.get(ref, ref) for ref in graph["results"]])


class _Frame:
    """The nodes that stand for one While or If."""

    def __init__(self, holder: dict[str, Any], types: dict[str, Any]) -> None:
        self._holder, self._attrs, self._types = holder, holder["attrs"], types
        self.nodes: list[dict[str, Any]] = []

    def branch(self) -> list[str]:
        selector, *arguments = self._holder["inputs"]
        truth = self._copy(selector, self._holder.get("after", ()))
        pivots = self._switch(truth, truth)
        switched = [self._switch(each, truth) for each in arguments]
        sides = [
            self._inline(name, [each[side] for each in switched], self._copy(pivots[side]))
            for side, name in enumerate(("else_branch", "then_branch"))
        ]
        return [self._add("Merge", pair, [self._types[pair[0]], _INDEX]) for pair in zip(*sides)]

    def loop(self, read: set[str]) -> list[str]:
        """What no round changes, and is not `read` afterwards, enters as a constant, as if captured."""
        body, firsts = self._attrs["body"], self._holder["inputs"]
        ports = [
            port
            for port, (parameter, ref) in enumerate(zip(_parameters(body), body["results"]))
            if parameter["name"] != ref or _ref(self._holder["name"], port) in read
        ] or [0]
        entered = [self._enter(each, is_constant=port not in ports) for port, each in enumerate(firsts)]
        constants = {each for port, each in enumerate(entered) if port not in ports}

        merges = {
            port: self._add("Merge", [entered[port]], [self._types[entered[port]], _INDEX]) for port in ports
        }
        open_ends = self.nodes[-len(ports) :]
        tested = [merges.get(port, each) for port, each in enumerate(entered)]
        (going,) = self._inline("cond", tested, merges[ports[0]], constants)
        going = self._add("LoopCond", [going], [_PREDICATE])

        switches = {port: self._switch(merge, going) for port, merge in merges.items()}
        held = [self._copy(switches[port][1]) if port in ports else each for port, each in enumerate(entered)]
        following = self._inline("body", held, held[ports[0]], constants, ports)
        for merge, ref in zip(open_ends, following):
            merge["inputs"].append(self._add("NextIteration", [ref], [self._types[ref]]))

        exits = {port: self._add("Exit", [done], [self._types[done]]) for port, (done, _) in switches.items()}
        return [exits.get(port, first) for port, first in enumerate(firsts)]

    def _inline(
        self, attr: str, arguments: list[str], pivot: str, constants: Any = (), ports: Any = None
    ) -> list[str]:
        """Write a body out, and give its results. What reads only `constants` runs when the pivot does."""
        body = lowered(self._attrs[attr])
        given = {node["name"]: ref for node, ref in zip(_parameters(body), arguments)}

        def outer(ref: str) -> str:
            return given.get(ref) or f"{self._holder['name']}/{attr}/{ref}"

        # What a nested loop or branch has left hangs on a pivot of its own, unless it reads from here.
        own = {node["name"] for node in self._attrs[attr]["nodes"]}

        def needs_pivot(node: dict[str, Any], inputs: list[str]) -> bool:
            if node["name"] not in own:
                return bool(inputs) and all(ref in constants for ref in inputs)
            # Once a call is inlined, the constants in its body need the pivot too.
            return node["op"].endswith(_CALLS) or all(ref in constants for ref in inputs)

        def awaited(name: str) -> str:
            # A control edge from a Switch would hold on both of its sides.
            is_switched = name in given and not self._holder["op"].endswith("While")
            return self._copy(given[name]) if is_switched else outer(name)

        for node in (each for each in body["nodes"] if each["name"] not in given):
            inputs, after = (
                list(map(outer, node.get("inputs", ()))),
                list(map(awaited, node.get("after", ()))),
            )
            if needs_pivot(node, inputs):
                after = list(dict.fromkeys([*after, pivot]))
            device = node.get("device") or self._holder.get("device")
            self._append(dict(node, name=outer(node["name"]), inputs=inputs, after=after, device=device))

        results = [outer(ref) for port, ref in enumerate(body["results"]) if ports is None or port in ports]
        results = [self._copy(ref, [pivot]) if ref in constants else ref for ref in results]
        effects = list(map(awaited, body.get("effects", ())))
        return [self._copy(results[0], effects), *results[1:]] if effects else results

    def _enter(self, ref: str, is_constant: bool) -> str:
        return self._add(
            "Enter",
            [ref],
            [self._types[ref]],
            self._holder.get("after", ()),
            is_constant=is_constant,
            parallel_iterations=self._attrs.get("parallel_iterations", 10),
            frame_name=self._holder["name"],
        )

    def _switch(self, ref: str, truth: str) -> tuple[str, str]:
        name = self._add("Switch", [ref, truth], [self._types[ref]] * 2)
        return name, _ref(name, 1)

    def _copy(self, ref: str, after: Any = ()) -> str:
        return self._add("Identity", [ref], [self._types[ref]], after)

    def _add(self, op: str, inputs: Any, outputs: list[Any], after: Any = (), **attrs: Any) -> str:
        name = f"{self._holder['name']}/{op}_{len(self.nodes)}"
        node = {"name": name, "op": op, "inputs": list(inputs), "outputs": outputs, "attrs": attrs}
        self._append(dict(node, after=list(after), device=self._holder.get("device")))
        return name

    def _append(self, node: dict[str, Any]) -> None:
        self.nodes.append(node)
        self._types.update(
            (_ref(node["name"], port), each) for port, each in enumerate(node.get("outputs", ()))
        )


def _parameters(graph: dict[str, Any]) -> list[dict[str, Any]]:
    return [node for node in graph["nodes"] if node["op"] == "Placeholder"]


def _ref(name: str, port: int) -> str:
    return f"{name}:{port}" if port else name

"""A script as a test for TensorFlow's own Python suite, which imports its modules one by one."""

import ast
import re
from collections.abc import Callable, Mapping

from grapfuzz.corpus.script.script import Script, imports, joined
from grapfuzz.corpus.script.text import block, identifier

# For public names without "tf.", the module that defines each and its name there.
Homes = Callable[[list[str]], Mapping[str, tuple[str, str]]]

_OWN = "from tensorflow.python.platform import test"


def python_test(script: Script, name: str, homes: Homes) -> str:
    method = joined([*script.program, script.ending.checks]).splitlines()
    paragraphs = [
        [*script.settings, ""] if script.settings else [],
        block(
            "class RegressionTest(test.TestCase):",
            ["", *block(f"def test{identifier(name)}(self):", method), ""],
        ),
        block('if __name__ == "__main__":', ["test.main()"]),
    ]
    body, modules = _with_own_modules(joined(paragraphs), homes)
    head = [each for each in imports(script.environment, body) if each not in modules]
    text = joined([head, [*sorted({*modules, _OWN}), ""], [body]])
    return re.sub(r"(?m)^(?:    )+", lambda indent: indent[0][::2], text) + "\n"


def has_failed(status: int, output: str) -> bool:
    """A test of a crash takes its process along."""
    return status == -1 or (
        status == 1 and bool(re.search(r"(?m)^(FAIL|ERROR): test.*RegressionTest", output))
    )


def _with_own_modules(code: str, homes: Homes) -> tuple[str, list[str]]:
    """The code with `array_ops.tile` for `tf.tile` and so on, and the imports for that."""
    nodes = list(ast.walk(ast.parse(code)))
    attributes = [each for each in nodes if isinstance(each, ast.Attribute)]
    inner = {each.value for each in attributes}
    uses = {
        each: dotted[1]
        for each in attributes
        if each not in inner and (dotted := re.fullmatch(r"tf\.([\w.]+)", ast.unparse(each)))
    }
    found = homes(sorted(set(uses.values())))
    taken = {each.id for each in nodes if isinstance(each, ast.Name)}
    taken |= {each.arg for each in nodes if isinstance(each, ast.arg)}
    taken |= {each.name for each in nodes if isinstance(each, ast.FunctionDef | ast.alias)}
    aliases, statements = dict[str, str](), []
    for module in sorted({module for module, _ in found.values()}):
        package, _, alias = module.rpartition(".")
        statement = f"from {package} import {alias}"
        while alias in taken:
            alias += "_lib"
        taken.add(alias)
        aliases[module] = alias
        statements.append(statement if statement.endswith(f" {alias}") else f"{statement} as {alias}")
    lines = code.splitlines()
    for each in sorted(uses, key=lambda use: -use.col_offset):
        if uses[each] in found:
            (module, own), line = found[uses[each]], lines[each.lineno - 1]
            lines[each.lineno - 1] = (
                f"{line[: each.col_offset]}{aliases[module]}.{own}{line[each.end_col_offset :]}"
            )
    return "\n".join(lines), statements

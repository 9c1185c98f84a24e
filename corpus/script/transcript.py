"""What a script printed, without TensorFlow's log and Python's stack frames."""

import re

_LABEL = r"^(?=(?:eager|tf\.function|jit_compile|rewrites o(?:ff|n)|[Oo]ptimizer o(?:ff|n)):)"
_INDENTED = r"(?:[ \t].*\n)*"
_NOISE = re.compile(
    "|".join(
        (
            # Of a chain of errors, the last says it all.
            rf"^Traceback \(most(?s:.*\nTraceback \(most)?.*\n{_INDENTED}",
            r"(?:^|(?<=:)\n+)Detected at node.*\n(?:[ \t].*\n|<stack traces.*\n|\n)*",
            rf"^(?:Original stack trace|Stack trace for|\*\*\* |File \").*\n{_INDENTED}",
            r"^=== Source Location Trace.*\n(?:\S+:\d+\n)*",
            r"^(?:[IWE]\d{4} |\d{4}-\d\d-\d\d \S+ [IWE] |WARNING:|To enable the following|\t).*\n",
            r"^\S+\.py:\d+: \w+Warning: .*\n(?: .*\n)?",
            # Of a failed CHECK, the time and the process.
            r"^(?:F\d{4} \S+ +\d+|\d{4}-\d\d-\d\d \S+ F) ",
            r"^tensorflow\.python\.framework\.errors_impl\.",
            r"(?<=^AssertionError)(?s:.*)",
        )
    ),
    re.MULTILINE,
)
_MOST_LINES_A_SIDE, _LONGEST_LINE = 6, 300


def transcript(output: str) -> str:
    """From the first side's label on. "..." stands for what is too long."""
    _, *sides = re.split(_LABEL, output + "\n", flags=re.MULTILINE)
    cleaned = _NOISE.sub(lambda match: "\n" * match[0].startswith("\n"), "".join(sides))
    lines = []
    for side in re.split(_LABEL, cleaned, flags=re.MULTILINE):
        own = [each.rstrip() for each in side.splitlines() if each.strip()]
        if len(own) > _MOST_LINES_A_SIDE:
            own[_MOST_LINES_A_SIDE // 2 : -2] = ["..."]
        lines += [each if len(each) <= _LONGEST_LINE else each[:_LONGEST_LINE] + "..." for each in own]
    # What differs may be just what is left out.
    is_cut = any(each.endswith("...") for each in lines)
    return "\n".join([*lines, *re.findall(r"(?m)^Mismatched elements: .*", output)[:is_cut]])

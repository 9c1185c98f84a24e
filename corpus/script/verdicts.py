"""The end of a script for any schedule: run both sides, print them, and say whether they show the bug."""

from dataclasses import dataclass, field

from grapfuzz.corpus.case import COMPLEX, INEXACT, Case, float_info
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.script.script import Bug, Ending
from grapfuzz.corpus.script.text import block, quoted

# A script's last line. One that ends without either has broken, whatever its exit status.
DIFFERS = "The optimizer changes the outcome."
AGREES = "Both outcomes agree."

VALUE_KINDS = (Kind.WRONG_VALUE, Kind.LOST_EFFECT, Kind.DEVICE, Kind.PRECISION, Kind.SPECIAL_VALUE)

_SECONDS = 60
HANG_SECONDS = 8

_ISOLATED = '''\
def isolated(optimize):
    """Run one side in a process of its own, which SIGALRM ends if it hangs."""
    def side():
        signal.alarm({seconds})
        sender.send({outcomes})

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=side)
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        assert child.exitcode < 0, "this script failed"
        return [f"Killed by {{signal.Signals(-child.exitcode).name}}"]'''

_COMPLAINTS = '''\
def complaints(optimize):
    """Grappler carries on when a pass fails, and only says so in its log."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            list(run(optimize))
        finally:
            os.dup2(stderr, 2)
        log.seek(0)
        return re.findall(r"meta_optimizer.* failed: .*|Ignoring .* optimization failure: .*", log.read())'''

_QUICKEST = '''\
def quickest(optimize):
    """The CPU seconds of a call, but not of the first one, which also compiles."""
    clock = [time.process_time() for _ in run(optimize)]
    return [min(after - before for before, after in zip(clock, clock[1:]))]'''

_GROWS = """\
def grows(outcomes):
    held = [each for each in outcomes if isinstance(each, int)]
    return len(held) > 1 and all(before < after for before, after in zip(held, held[1:]))"""


@dataclass(frozen=True)
class Verdict:
    # An expression over `off` and `on`, the two lists of outcomes. An error is a string.
    changed: str
    helpers: list[list[str]] = field(default_factory=list)
    # An expression for one side's outcomes.
    outcomes: str = "list(run({}))"
    # Whether the outcomes must include the bytes that the allocator holds.
    weighs: bool = False


_FAILS = Verdict("any(isinstance(b, str) and not isinstance(a, str) for a, b in zip(off, on))")
# To end a dataset with another error than OutOfRange is to fail, too.
_FAILS_BEFORE_THE_END = Verdict(
    'any(isinstance(b, str) and (not isinstance(a, str) or "OutOfRange" in a and "OutOfRange" not in b)'
    " for a, b in zip(off, on))"
)
_SUCCEEDS = Verdict("any(isinstance(a, str) and not isinstance(b, str) for a, b in zip(off, on))")
_DIES = Verdict('str(on[0]).startswith("Killed") and not str(off[0]).startswith("Killed")')
_LOGS_A_FAILURE = Verdict("bool(on) and not off", [_COMPLAINTS.splitlines()], "complaints({})")
GROWS = Verdict(
    "grows(on) and not grows(off)",
    [_GROWS.splitlines()],
    "[each for each in run({}) if isinstance(each, int)]",
    weighs=True,
)
FAILS_OR_GROWS = Verdict(f"{_FAILS.changed} or {GROWS.changed}", GROWS.helpers, weighs=True)

_BY_KIND = {
    Kind.CRASH: _DIES,
    Kind.HANG: _DIES,
    # Python adds as much to each call of a script as a small kernel takes.
    Kind.SLOW: Verdict("on[0] > 20 * off[0]", [_QUICKEST.splitlines()], "quickest({})"),
    Kind.LOST_ERROR: _SUCCEEDS,
    Kind.INVALID_GRAPH: _LOGS_A_FAILURE,
}


def verdict_for(case: Case, kind: Kind, dtypes: list[str | None], *, tight: bool) -> Verdict:
    """`dtypes` has None for each of a call's values on which two right runs may disagree."""
    if kind not in VALUE_KINDS:
        return _BY_KIND.get(kind, _FAILS_BEFORE_THE_END if case.datasets else _FAILS)
    compared = {index: dtype for index, dtype in enumerate(dtypes) if dtype}
    every = "all(map(same, a, b))" if all(dtypes) else f"all(same(a[i], b[i]) for i in {list(compared)})"
    agree = [
        *block(
            "if isinstance(a, str) or isinstance(b, str):",
            ["return isinstance(a, str) and isinstance(b, str)"],
        ),
        f"return {every}",
    ]
    helpers = [_same(case, kind, set(compared.values()), tight=tight), block("def agree(a, b):", agree)]
    return Verdict("not all(map(agree, off, on))", helpers)


def ending(
    verdict: Verdict, kind: Kind, bug: Bug, *, isolated: bool, repeats: int
) -> tuple[list[list[str]], Ending]:
    helpers, side = verdict.helpers, verdict.outcomes
    if isolated:
        seconds = HANG_SECONDS if kind is Kind.HANG else _SECONDS
        helpers = [*helpers, _ISOLATED.format(seconds=seconds, outcomes=side.format("optimize")).splitlines()]
        side = "isolated({})"
    off, on = side.format("optimize=False"), side.format("optimize=True")
    if bug.fails_anyway:
        fails = "raise SystemExit(int(any(isinstance(each, str) for each in outcomes)))"
        lines = [f"outcomes = {off}", r'print(*outcomes, sep="\n")', fails]
        return helpers, Ending(lines, lines[:1], r"^(\w+Error: |Killed by)")
    changed = f"changed = {verdict.changed}"
    if repeats > 1:
        loop = f"for _ in range({repeats}):  # It is a race, so it may take several tries."
        lines = [f"off = {off}", *block(loop, [f"on = {on}", changed, *block("if changed:", ["break"])])]
    else:
        lines = [f"off, on = {off}, {on}", changed]
    report = [
        r'print("Optimizer off:", *off, "Optimizer on:", *on, sep="\n")',
        f"print({quoted(DIFFERS)} if changed else {quoted(AGREES)})",
        "raise SystemExit(int(changed))",
    ]
    checks = [*lines, 'self.assertFalse(changed, f"{off} without the optimizer, but {on} with it")']
    # A call that a script nests may be optimized on both sides.
    off_succeeds = "" if bug.should_raise else r"^Optimizer off:\n(?!\w+Error).*"
    return helpers, Ending([*lines, *report], checks, f"{off_succeeds}^{DIFFERS}")


def loose_tolerance(case: Case, kind: Kind, dtypes: set[str]) -> tuple[float, float]:
    """Relative and absolute: half the digits of the coarsest type on the way."""
    on_the_way = {each.dtype for node in case.walk() for each in node.outputs}.intersection(INEXACT)
    rtol = float(f"{max(float(float_info(name).eps) for name in on_the_way | dtypes) ** 0.5:.0e}")
    return rtol, 0 if kind is Kind.PRECISION else rtol


def tight_tolerance(dtype: str) -> tuple[float, float]:
    """The last third of the dtype's digits, and subnormals, which a kernel may flush."""
    info = float_info(dtype)
    return float(f"{float(info.eps) ** 0.7:.1e}"), float(f"{float(info.tiny):.1e}")


def _same(case: Case, kind: Kind, dtypes: set[str], *, tight: bool) -> list[str]:
    inexact, alike = dtypes.intersection(INEXACT), "x.dtype == y.dtype and x.shape == y.shape"
    if not inexact:
        return block("def same(x, y):", ["return x.dtype == y.dtype and np.array_equal(x, y)"])
    lines = []
    if dtypes - inexact:
        lines += block('if x.dtype.kind in "biuOSU":', ["return x.dtype == y.dtype and np.array_equal(x, y)"])
    if tight:
        table = ", ".join(f"{quoted(name)}: {tight_tolerance(name)}" for name in sorted(inexact))
        lines.append(f"rtol, atol = {{{table}}}[x.dtype.name]")
        tolerance = "rtol, atol"
    else:
        tolerance = "rtol={}, atol={}".format(*loose_tolerance(case, kind, inexact))
    close = f"np.allclose(x, y, {tolerance}, equal_nan=True)"
    splits = kind is Kind.SPECIAL_VALUE and not inexact.isdisjoint(COMPLEX)
    if kind is not Kind.SPECIAL_VALUE and "bfloat16" not in inexact:
        return block("def same(x, y):", [*lines, f"return {alike} and {close}"])
    lines += block(f"if not ({alike}):", ["return False"])
    if splits:
        lines.append("x, y = (each.astype(complex).reshape(-1).view(float) for each in (x, y))")
    elif "bfloat16" in inexact:
        wider = "float" if inexact.isdisjoint(COMPLEX) else "complex"
        lines.append(f"x, y = x.astype({wider}), y.astype({wider})")
    if kind is Kind.SPECIAL_VALUE:
        lines.append("zeros = (x == 0) & (y == 0)")
        close += " and np.array_equal(np.signbit(x[zeros]), np.signbit(y[zeros]))"
    return block("def same(x, y):", [*lines, f"return {close}"])

"""The command line. Exit status: 0 all is well, 1 a finding that counts, 2 bad input, 3 could not tell."""

import contextlib
import logging
import sys
import traceback

import typer

from grapfuzz.cli import bisect, bugs, check, compare, corpus, coverage, diagnose, doctor, reduce, report, run
from grapfuzz.cli.output import TextOnlyErrors, Warnings, errors
from grapfuzz.corpus.errors import BadInput, Fault

app = typer.Typer(
    help="Find bugs in Grappler and XLA, TensorFlow's optimizers, by running graphs with them on and off.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    run.run,
    compare.compare,
    check.check,
    reduce.reduce,
    diagnose.diagnose,
    bisect.bisect,
    report.report,
    bugs.bugs,
    coverage.coverage,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(corpus.app, name="corpus")


def main() -> None:
    logging.getLogger("grapfuzz").addHandler(Warnings())
    try:
        with contextlib.redirect_stderr(TextOnlyErrors()):
            app()
    except (BadInput, Fault) as error:
        errors.print(f"grapfuzz: {error}")
        sys.exit(2 if isinstance(error, BadInput) else 3)
    except Exception:  # Python's own status for this is 1, which would read as a finding.
        errors.print(traceback.format_exc(), end="")
        sys.exit(3)

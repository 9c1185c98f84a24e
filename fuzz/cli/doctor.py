"""`grapfuzz doctor`."""

import typer

from grapfuzz.campaign.doctor import facts_of
from grapfuzz.cli import options
from grapfuzz.cli.output import errors, print_json, results
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.self_tests import SELF_TESTS
from grapfuzz.targets.distributions import distributions_in


def doctor(target: options.Target = None, json: options.Json = False) -> None:
    """Show what grapfuzz can measure on a TensorFlow, and test that it detects crashes, hangs and leaks."""
    python = options.built(target)
    installed = distributions_in(python)
    if len(installed) > 1:
        errors.print(
            f"{' and '.join(installed)} have written over each other, so this TensorFlow is a mix of them. "
            "Uninstall them all, and install the one that you want.",
            style="yellow",
        )
    with Lab(python) as lab:
        facts = facts_of(lab, installed)
        proofs = {name: test(lab) for name, test in SELF_TESTS.items()}
    if json:
        print_json({"target": facts, "detected": proofs})
    else:
        verdicts = {True: "detected", False: "NOT DETECTED", None: "cannot be measured here"}
        for name, text in (facts | {name: verdicts[proof] for name, proof in proofs.items()}).items():
            results.print(f"{name:<18}{text}")
    raise typer.Exit(3 if False in proofs.values() else 0)

"""Begin an entry of corpus/known.toml for each serious finding of some campaigns that has none.

python tools/adopt.py OUT... [--only PATTERN]

Read the finding against TensorFlow's source first, and then fill in its function, file and missing check.
The trigger is the op at which it goes wrong. For a rewrite's, measure a better one with tools/triggers.py.
"""

import argparse
import re
from pathlib import Path

import tomlkit
from editing import add_selection

from grapfuzz.corpus.case.file import dumps
from grapfuzz.corpus.optimizers.xla_kernels import kernel_of
from grapfuzz.findings.catalogue import entry_of
from grapfuzz.findings.cause import DYNAMIC_SIZE
from grapfuzz.findings.facts import Facts
from grapfuzz.findings.known import SHIPPED
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import first_look
from grapfuzz.store.folder import Folder
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage import naming

# An editable install links each file on its own, so a new one must go beside the real catalogue.
CASES = SHIPPED.resolve().with_name("cases")


def entry_for(bug: naming.Named) -> dict[str, object]:
    facts, is_dynamic, nodes = (
        Facts(bug.runs.case),
        DYNAMIC_SIZE in bug.cause.circumstances,
        naming.rewritten(bug),
    )
    ops = [facts.nodes[name].op for name in nodes if name in facts.nodes] or [
        bug.runs.case.graph.nodes[-2].op
    ]
    trigger = [
        f"kernel {each}" for each in dict.fromkeys(kernel_of(op, has_dynamic_size=is_dynamic) for op in ops)
    ]
    hallmarks = [
        clause for each in trigger if is_dynamic and facts.sites(clause := f"{each} & {DYNAMIC_SIZE}")
    ]
    return {
        "signature": bug.cause.signature,
        "kind": bug.kind.value,
        "title": naming.title(bug, nodes),
        **dict.fromkeys(("function", "file", "lacks"), ""),
        "fuzzed": True,
        "cases": [bug.cause.id],
        "trigger": trigger,
        "hallmarks": hallmarks,
        "signs": sorted(set(map(str, first_look(bug.runs)))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="OUT")
    parser.add_argument("--target", help="the one that the campaigns ran on")
    add_selection(parser)
    given, entries = parser.parse_args(), {}
    with Lab(interpreter(given.target, print)) as lab:
        for finding in (each for path in given.folders for each in Folder(path, create=False).findings()):
            if (
                entry_of(finding.signature)
                or not finding.kind.serious
                or not re.search(given.only, finding.id)
            ):
                continue
            # The rules for names may have changed since the campaign.
            bug = naming.name_anew(Runs(lab, finding.case), finding.kind)
            name = bug.cause.signature if bug else "it does not show"
            print(f"{finding.id}: {name}", flush=True)
            if bug and not (entry_of(name) or bug.cause.variant or name in entries):
                (CASES / f"{bug.cause.id}.json").write_text(dumps(finding.case), encoding="utf-8")
                entries[name] = entry_for(bug)
    with SHIPPED.open("a", encoding="utf-8") as file:
        file.write("\n" + tomlkit.dumps({"bug": list(entries.values())}) if entries else "")


if __name__ == "__main__":
    main()

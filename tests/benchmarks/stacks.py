"""Run each crash and hang of the catalogue, and show its native stack.

A stack counts if its innermost frame outside of the C library names a function, and none of Python's.
"""

import argparse

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.lab.stacks import is_a_function

TRIES = 12


def death_of(lab, case):
    """Some crash only when they read the right garbage."""
    runs = (lab.run(case, OPTIMIZED, Limits(cpu_seconds=2), fresh=bool(each % 2)) for each in range(TRIES))
    return next((each.death for each in runs if each.death), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=3, help="how many to show of each stack")
    frames, died, named, blamed = parser.parse_args().frames, 0, 0, 0
    with Lab() as lab:
        for entry in (each for each in catalogue() if each.kind in (Kind.CRASH, Kind.HANG)):
            death = death_of(lab, entry.case())
            print(f"{entry.cause.signature}: {death.signal or death.cause if death else 'it does not die'}")
            if death:
                innermost = next((each for each in death.stack if not each.startswith("libc.")), "")
                died += 1
                named += bool(innermost) and is_a_function(innermost) and not innermost.startswith("Py")
                blamed += any(entry.bug.function.split("::")[-1] in each for each in death.stack)
                print(f"  the catalogue blames {entry.bug.function}")
                print("".join(f"    {each}\n" for each in death.stack[:frames]), end="")
    print(f"{named} of {died} stacks name the function that dies. {blamed} hold the one that is blamed.")


if __name__ == "__main__":
    main()

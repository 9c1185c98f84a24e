"""Graphs compiled, run on both sides and compared per CPU second, beside NNSmith in the same run.

python tests/benchmarks/speed.py NNSMITH_ENVIRONMENT [--cpu-seconds 30]

nnsmith_peer.py says how to make the environment. Generation is counted, and imports are not.
NNSmith compares each graph on one set of inputs, and grapfuzz on several, so both rates are given.
"""

import argparse
import itertools
import time
from pathlib import Path

import nnsmith_peer
from msgspec.structs import replace

from grapfuzz.campaign.job import Job
from grapfuzz.campaign.messages import Batch, Setup
from grapfuzz.corpus.case import Step
from grapfuzz.engines import DEFAULT_ENGINE
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.generate import generate
from grapfuzz.oracles.checks.values import values
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs

WARM_UP = 40


def compared(lab, size, seconds):
    """Generated cases on the CPU, with one call for each set of inputs, and the values compared."""
    cases = inputs = nodes = 0
    for index in itertools.count(-WARM_UP):
        if index == 0:
            ours, theirs, cases, inputs, nodes = time.process_time(), lab.cpu_seconds(), 0, 0, 0
        elif (
            index > 0
            and index % 10 == 0
            and time.process_time() - ours + lab.cpu_seconds() - theirs > seconds
        ):
            break
        case = generate(Choices.seeded(f"speed:{index}"), lab.target, size=size)
        if "XLA" in case.settings.device or any("XLA" in node.device for node in case.walk()):
            continue
        calls = tuple(Step("call", each) for each in range(len(case.feeds)))
        runs = Runs(lab, replace(case, schedule=calls, settings=replace(case.settings, threads=1)))
        if runs.baseline.calls and runs.optimized.calls:
            list(values(runs))
            cases, nodes = cases + 1, nodes + case.size
            inputs += len({repr(case.feeds[pair.baseline.step]) for pair in runs.pairs if pair.settled})
    return cases, inputs, nodes, time.process_time() - ours, lab.cpu_seconds() - theirs


def campaign(seconds):
    """The default engine with every oracle, without triage."""
    job = Job(Setup(seed=0, engine=DEFAULT_ENGINE), 0)
    job.fuzz(Batch(0, 5 * WARM_UP, 600, {}))
    harvests = [job.fuzz(Batch(1000 * batch, 1000, seconds / 10, {})) for batch in range(1, 11)]
    job.close()
    return sum(each.cases for each in harvests) / sum(each.stages.total() for each in harvests)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("environment", type=Path)
    parser.add_argument("--cpu-seconds", type=float, default=30)
    arguments = parser.parse_args()
    peer = nnsmith_peer.measure(
        arguments.environment / "bin" / "python", cpu_seconds=arguments.cpu_seconds, nodes=30
    )
    peer_rate = peer["cases"] / peer["cpu_seconds"]
    print(f"NNSmith, 30 nodes: {peer_rate:.1f} a CPU second")
    with Lab() as lab:
        for size, seconds in (
            (30, arguments.cpu_seconds),
            (100, arguments.cpu_seconds / 3),
            (300, arguments.cpu_seconds / 3),
        ):
            cases, inputs, nodes, ours, theirs = compared(lab, size, seconds)
            rate = cases / (ours + theirs)
            print(
                f"grapfuzz, {nodes / cases:.0f} nodes: {rate:.1f} graphs a CPU second,",
                f"{rate / peer_rate:.1f} times NNSmith;",
                f"{rate * inputs / cases:.1f} distinct inputs,",
                f"{rate * inputs / cases / peer_rate:.1f} times;",
                f"{theirs / (ours + theirs):.0%} of it in the workers;",
                f"{ours / nodes * 1e6:.0f} us a node outside them",
            )
    rate = campaign(arguments.cpu_seconds)
    print(f"a default campaign: {rate:.1f} a CPU second, {rate / peer_rate:.1f} times NNSmith")


if __name__ == "__main__":
    main()

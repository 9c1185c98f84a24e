"""A real scheduler and two workers against two local jobs: throughput, a killed worker, the scheduler's cost.

python tests/benchmarks/cluster.py [--seconds N]

Throughput is cases a second, scaled to the share of time outside triage.
It exits 1 if the cluster has less than 85% of the local throughput, or does not survive the killed worker.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

GRAPFUZZ = (sys.executable, "-m", "grapfuzz")
# `--no-dashboard` leaves an HTTP server, which without an address of its own listens on every interface.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    """A scheduler and its workers, started with the manual's commands on the loopback address."""

    def __init__(self, home, *, tls=False):
        self._home, self._processes = home, []
        self._file = home / "scheduler.json"
        protocol = ("--protocol", "tls") if tls else ()
        self.scheduler = self._start("scheduler", *protocol, "--port", "0", "--scheduler-file", self._file)

    @property
    def address(self):
        while self.scheduler.poll() is None:
            with contextlib.suppress(FileNotFoundError, ValueError):
                return json.loads(self._file.read_text())["address"]
            time.sleep(0.1)
        raise RuntimeError((self._home / "dask.log").read_text())

    def add_worker(self, name, *, nanny=False):
        """A nanny would replace a worker that is killed."""
        options = ("--nworkers", "1", "--nthreads", "1", "--memory-limit", "0", *["--no-nanny"] * (not nanny))
        return self._start("worker", self.address, "--name", name, *options)

    def close(self):
        for process in self._processes:
            for each in family_of(process):
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()

    def _start(self, role, *arguments):
        command = (sys.executable, "-m", "dask", role, *arguments, *LOOPBACK)
        with (self._home / "dask.log").open("a") as log:
            self._processes.append(psutil.Popen(command, stdout=log, stderr=log, cwd=self._home))
        return self._processes[-1]


def family_of(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def listening(process):
    """The addresses on which it and its descendants take connections or datagrams from a network."""
    found = []
    for each in family_of(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [one.laddr for one in each.net_connections("inet") if one.laddr.port and not one.raddr]
    return found


def start_run(out, seconds, *arguments):
    options = ("--fresh", "--json", "--seed", "1", "--engine", "random", "--time", str(seconds), "--out", out)
    return psutil.Popen((*GRAPFUZZ, "run", *options, *arguments), stdout=subprocess.PIPE)


def figures_of(run):
    output, _ = run.communicate()
    if run.returncode not in (0, 1):
        sys.exit(f"the run ended with status {run.returncode}")
    return json.loads(output)


def stored_cases(out):
    path = out / "progress.json"
    return json.loads(path.read_text())["cases"] if path.exists() else 0


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="of each of the two timed runs")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(Cluster(Path(scratch))) as cluster:
        home = Path(scratch)
        address = cluster.address
        start, spent = time.monotonic(), cpu_seconds(cluster.scheduler)
        local = figures_of(start_run(home / "local", seconds, "--jobs", "2"))
        idle = (cpu_seconds(cluster.scheduler) - spent) / (time.monotonic() - start)

        workers = [cluster.add_worker(name) for name in ("first", "second")]
        start, spent = time.monotonic(), cpu_seconds(cluster.scheduler)
        remote = figures_of(start_run(home / "remote", seconds, "--cluster", address))
        busy = (cpu_seconds(cluster.scheduler) - spent) / (time.monotonic() - start)

        run = start_run(home / "killed", min(seconds, 60), "--cluster", address)
        while run.poll() is None and not stored_cases(home / "killed"):
            time.sleep(0.2)
        workers[0].kill()
        before = stored_cases(home / "killed")
        after = figures_of(run)["cases"] - before

    # Which bugs a run meets first decides how long it triages, and a slow one takes a minute.
    rates = [each["cases"] / each["seconds"] / (1 - each["triage_share"]) for each in (local, remote)]
    print(
        "with triage       "
        + " and ".join(f"{each['cases'] / each['seconds']:.1f}" for each in (local, remote))
    )
    ratio, cost = rates[1] / max(rates[0], 1e-9), (busy - idle) / len(workers)
    print(f"two local jobs    {rates[0]:.1f} cases/s")
    print(f"two Dask workers  {rates[1]:.1f} cases/s, {ratio:.0%} of that")
    print(f"a killed worker   {before:,} cases before, {after:,} after")
    print(f"the scheduler     {idle:.2%} of a core with no worker, and {cost:.2%} more for each")
    if cost > 0:
        print(f"                  half a core feeds {(0.5 - idle) / cost:.0f} workers")
    return int(ratio < 0.85 or after <= 0)


if __name__ == "__main__":
    sys.exit(main())

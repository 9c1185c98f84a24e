"""A two-minute campaign on each release of TensorFlow and under each Python, for docs/figures.md.

python tests/benchmarks/releases.py [--at-once N] [--time DURATION] [--keep DIR] [ROW...]

Each runs outside the checkout, from an installation of its HEAD. uv must find or fetch the Pythons.
It exits 1 if a campaign fails or finds no bug.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import uv

from grapfuzz.store.folder import Folder
from grapfuzz.targets.environments import interpreter

CHECKOUT = Path(__file__).parents[2]
RELEASES = ["1.13", "1.14", "1.15", *(f"2.{minor}" for minor in range(23)), "nightly"]
# By name: grapfuzz's Python, how it is installed, and the row whose TensorFlow it tests if not its own.
INSTALLATIONS = {
    "3.11": ("3.11", "wheel", None),
    "3.12": ("3.12", "wheel", None),
    "3.13": ("3.13", "wheel", None),
    "3.14": ("3.14", "wheel", None),
    "3.11-to-3.14": ("3.11", "wheel", "3.14"),
    "3.14-to-3.11": ("3.14", "wheel", "3.11"),
    "git": ("3.11", "git", None),
    "lowest": ("3.11", "lowest", None),
}
WARM_UP = """
import sys
from grapfuzz.coverage.blocks import block_map
from grapfuzz.oracles.lab import Lab

with Lab(sys.argv[1]) as lab:
    lab.switches, block_map(lab.target)
"""
COLUMNS = "TensorFlow|its Python|exit|CPU s|cases|valid|blocks|findings|new, serious|inconclusive|faults"


def call(*command, **options):
    subprocess.run(command, check=True, **options)


class Bench:
    def __init__(self, home, time):
        self.home, self.time = home, time
        call("git", "clone", "--quiet", CHECKOUT, home / "clone")
        call(uv.find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", home, home / "clone", cwd=home)
        (self.wheel,) = home.glob("*.whl")

    def installed(self, python, how):
        venv = self.home / f"{how}-{python}"
        what = {
            "wheel": [self.wheel],
            "git": [f"git+{(self.home / 'clone').as_uri()}"],
            "lowest": [
                "--resolution=lowest-direct",
                "--extra=cluster",
                "-r",
                "clone/pyproject.toml",
                self.wheel,
            ],
        }[how]
        if not venv.exists():
            call(uv.find_uv_bin(), "venv", "--quiet", "--python", python, venv, cwd=self.home)
            install = ("pip", "install", "--quiet", "--python", venv, *what)
            call(uv.find_uv_bin(), *install, cwd=self.home)
        return venv / "bin" / "python"

    def prepared(self, name):
        """grapfuzz's interpreter, and the target's."""
        if name not in INSTALLATIONS:
            return self.installed("3.11", "wheel"), interpreter(name, lambda _: None)
        python, how, other = INSTALLATIONS[name]
        return self.installed(python, how), self.installed(*INSTALLATIONS[other or name][:2])

    def row(self, name, ours, theirs):
        """Its cells, and whether it went well."""
        out, command = self.home / "out" / name, (ours.with_name("grapfuzz"),)
        # So that the two minutes do not go into reading a build's symbols, which is done once.
        subprocess.run([ours, "-c", WARM_UP, theirs], cwd=self.home, capture_output=True)
        options = (
            "--time",
            self.time,
            "--seed",
            "1",
            "--jobs",
            "1",
            "--target",
            theirs,
            "--out",
            out,
            "--json",
        )
        done = subprocess.run([*command, "run", *options], cwd=self.home, capture_output=True, text=True)
        if not done.stdout:
            return [name, "", "", done.returncode, " ".join(done.stderr.split())[-300:]], False
        result = json.loads(done.stdout)
        cells = [
            name,
            result["tensorflow"],
            subprocess.check_output([theirs, "-V"], text=True).split()[1].rpartition(".")[0],
            done.returncode,
            round(result["cpu_seconds"]),
            result["cases"],
            f"{result['valid'] / max(result['cases'], 1):.0%}",
            f"{len(Folder(out).progress().blocks):,}",
            len(result["findings"]),
            sum(each["serious"] and not each["known"] for each in result["findings"]),
            result["inconclusive"],
            result["faults"],
        ]
        return cells, bool(not result["problem"] and result["findings"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[*RELEASES, *INSTALLATIONS])
    parser.add_argument("--at-once", type=int, default=2)
    parser.add_argument("--time", default="2m")
    parser.add_argument("--keep", type=Path, help="a new folder for the installations and the output")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # uv compiles nothing, so the warm-up has to.
    place = contextlib.nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory()
    with place as home, ThreadPoolExecutor(options.at_once) as pool:
        bench, failures = Bench(Path(home).absolute(), options.time), 0
        rows = [pool.submit(bench.row, name, *bench.prepared(name)) for name in options.rows]
        print(f"| row | {COLUMNS.replace('|', ' | ')} |\n|---|---|---|{'--:|' * 9}")
        for cells, is_fine in (each.result() for each in rows):
            failures += not is_fine
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

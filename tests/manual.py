"""Follow a how-to page of the manual, and compare what its commands print with what the page shows.

A `python` block that begins with `# NAME.py` is saved under that name. In a `console` block each line that
begins with `$ ` is run, and the lines below it must come in its output, in that order. Numbers may differ,
and `...` stands for anything. A command must exit with 0, unless `$ echo $?` shows another status.
Of a campaign's output only the last line that the page shows is required.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
HOW_TO = ("fuzzing", "pull-requests", "checking", "reducing", "filing")
_BLOCK = re.compile(r"^(<!-- slow -->\n)?```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FILE = re.compile(r"# (\w+\.py)\n")
_OTHER_BUILD = re.compile(r"\b(nightly|2\.\d+\.\d+)\b")
_BY_THE_CLOCK = re.compile(r"--time \w+")


@dataclass
class Step:
    command: str
    is_slow: bool
    shown: list[str] = field(default_factory=list)
    status: int = 0

    @property
    def is_a_campaign(self):
        """What it finds varies, and so does its exit status."""
        return bool(_BY_THE_CLOCK.search(self.command))

    @property
    def last_shown(self):
        return [line for line in self.shown if line != "..."][-1:]


def read(page):
    """The files that the page has its reader save, and its commands."""
    files, steps = {}, []
    for slow, language, text in _BLOCK.findall((DOCS / f"{page}.md").read_text(encoding="utf-8")):
        if language == "python":
            files[_FILE.match(text)[1]] = text
            continue
        lines = iter(text.splitlines())
        for line in lines:
            if line == "$ echo $?":
                steps[-1].status = int(next(lines))
            elif line.startswith("$ "):
                steps.append(Step(line[2:], bool(slow)))
            else:
                steps[-1].shown.append(line)
    return files, steps


def shortened(command):
    """Without downloads and long runs: every build is this interpreter's, and a campaign has few cases."""
    return _OTHER_BUILD.sub(sys.executable, _BY_THE_CLOCK.sub("--cases 10 --jobs 1 --seed 1", command))


def run(command, folder, programs=Path(sys.executable).parent):
    """Its exit status, and both of its streams as a terminal would show them."""
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout


def first_missing(shown, output):
    """The first of these lines that the output does not have in its place, or None."""
    printed = (" ".join(line.split()) for line in output.splitlines())
    for line in shown:
        parts = (re.split(r"\d[\d,.]*", part) for part in " ".join(line.split()).split("..."))
        pattern = ".*".join(r"\d[\d,.]*".join(map(re.escape, part)) for part in parts)
        if line.strip() not in ("", "...") and not any(re.fullmatch(pattern, each) for each in printed):
            return line
    return None


def follow(page, folder, *, as_written, programs=Path(sys.executable).parent):
    files, steps = read(page)
    assert steps
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    for step in (each for each in steps if as_written or not each.is_slow):
        status, output = run(step.command if as_written else shortened(step.command), folder, programs)
        assert status in ((0, 1) if step.is_a_campaign else (step.status,)), f"{step.command}\n{output}"
        missing = first_missing(step.last_shown if step.is_a_campaign else step.shown, output)
        assert missing is None, f"{step.command} does not print\n{missing}\nbut\n{output}"


if __name__ == "__main__":
    # python tests/manual.py ENVIRONMENT [PAGE...] follows the pages as written, with that installation.
    import tempfile

    for each in sys.argv[2:] or HOW_TO:
        with tempfile.TemporaryDirectory() as scratch:
            follow(each, Path(scratch), as_written=True, programs=Path(sys.argv[1], "bin").absolute())
        print(f"{each}.md works as written.")

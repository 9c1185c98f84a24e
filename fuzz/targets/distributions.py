"""Which distributions have written an interpreter's `tensorflow` folder. Pip lets several do so."""

import importlib.metadata
import subprocess
from pathlib import Path

# Without an import, which may well fail if there are two.
_WHERE = "import importlib.util as util; print(util.find_spec('tensorflow').origin)"


def distributions_in(python: Path) -> list[str]:
    """Each with its version. None if the interpreter does not say where its TensorFlow is."""
    try:
        done = subprocess.run(
            [python, "-c", _WHERE], cwd="/", capture_output=True, text=True, errors="replace"
        )
    except OSError:
        return []
    site = Path(done.stdout.strip()).parent.parent
    return sorted(
        f"{each.name} {each.version}"
        for each in importlib.metadata.distributions(path=[] if done.returncode else [str(site)])
        if "\ntensorflow/__init__.py," in f"\n{each.read_text('RECORD')}"
    )

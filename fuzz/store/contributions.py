"""What each recent command has added to the folder's counts.

Shards start as copies of one folder, so adding up their counts would count their common past many times.
"""

import secrets
import time
from collections import Counter
from pathlib import Path

from grapfuzz.store.damage import Damage
from grapfuzz.store.files import write_record

# Beside these, a contribution has a count for each finding, under its signature.
CASES, SECONDS = "cases", "seconds"
_MOST_KEPT = 200


class Contributions:
    def __init__(self, path: Path, damage: Damage) -> None:
        self._path, self._damage = path, damage
        # Names sort by age.
        self._name = f"{time.time_ns()}-{secrets.token_hex(4)}.json"
        self._ours: Counter[str] = Counter()

    def credit(self, amounts: dict[str, int]) -> None:
        if any(amounts.values()):
            self._ours.update(amounts)
            write_record(self._path / self._name, self._ours, durable=False)

    def adopt(self, other: "Contributions") -> Counter[str]:
        """Take over another folder's contributions, and give the sums of what is new among them."""
        ours, news = self._read(), Counter[str]()
        forgotten_before = min(ours) if len(ours) >= _MOST_KEPT else ""
        for name, contribution in other._read().items():
            if name >= forgotten_before and (more := contribution - ours.get(name, Counter())):
                write_record(self._path / name, contribution, durable=False)
                news += more
        return news

    def rename(self, old: str, new: str) -> None:
        for name, contribution in self._read().items():
            if old in contribution:
                contribution[new] += contribution.pop(old)
                write_record(self._path / name, contribution)

    def trim(self) -> None:
        for path in sorted(self._path.glob("*.json"))[:-_MOST_KEPT]:
            path.unlink(missing_ok=True)

    def _read(self) -> dict[str, Counter[str]]:
        records = self._damage.records(self._path.glob("*.json"), dict[str, int])
        return {path.name: Counter(contribution) for path, contribution in records}

"""Some oracles fire only on rare graphs. Each of those is due a share of the cases, until it has fired."""

import random
from collections import Counter
from collections.abc import Callable

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.target import Target
from grapfuzz.engines.aiming import Aimer
from grapfuzz.engines.reach import Reach
from grapfuzz.generators.focus import UNFOCUSED, Focus

# By kind, what its cases dwell on. An error comes often enough, but not one for which threads must race.
_AIMS = {Kind.LEAK: ("leak",), Kind.KERNEL_GAP: ("kernel-gap",), Kind.OOM: ("oom",), Kind.ERROR: ("races",)}
_FIRST_SHARE, _LEAST_SHARE = 0.22, 0.005
# A share halves after so many cases, as this TensorFlow may have no such bug.
_PATIENCE = 150


class Dues:
    """An aimer for the `focus`. Where that asks for nothing of Grappler, the dues come first."""

    def __init__(self, target: Target, rng: random.Random, focus: Callable[[], Focus]) -> None:
        self.aimer, self._rng, self._focus = Aimer(target, rng), rng, focus
        self._aims = {
            kind: Focus.on(names)
            for kind, names in _AIMS.items()
            if kind is not Kind.OOM or target.counts_bytes
        }
        self._tried, self._met = Counter[Kind](), set[Kind]()

    def aim(self) -> Case:
        focus = self._focus()
        if focus == UNFOCUSED:
            shares = list(map(self.share, self._aims))
            (kind,) = self._rng.choices([*self._aims, None], [*shares, 1 - sum(shares)])
            if kind:
                self._tried[kind] += 1
                focus = self._aims[kind]
        return self.aimer.aim(focus)

    def learn(self, reach: Reach, *, wasted: bool) -> None:
        self._met.update(each.kind for each in reach.sightings if each.kind and each.kind is not Kind.ERROR)
        self.aimer.learn(reach, wasted=wasted)

    def share(self, kind: Kind) -> float:
        halvings = self._tried[kind] / _PATIENCE
        return _LEAST_SHARE if kind in self._met else max(_FIRST_SHARE * 0.5**halvings, _LEAST_SHARE)

"""Engines choose the next case: blindly, or guided by what earlier cases covered."""

import importlib
import random

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.target import Target
from grapfuzz.engines.dues import Dues
from grapfuzz.engines.engine import Engine, RandomEngine
from grapfuzz.engines.guided import Aiming, GuidedEngine
from grapfuzz.engines.libfuzzer import LibFuzzer
from grapfuzz.engines.scheduling import RarityScheduler
from grapfuzz.engines.sweeping import Sweeper
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.focus import UNFOCUSED, Focus, focusable_ops
from grapfuzz.generators.generate import Differentiate, case_at
from grapfuzz.generators.mutation import crossover, mutate
from grapfuzz.generators.sweep.order import Sweep

__all__ = ["DEFAULT_ENGINE", "ENGINES", "Engine", "has_atheris", "open_engine"]

ENGINES = ("atheris", "guided", "random")
DEFAULT_ENGINE = "guided"
# libFuzzer is for working a corpus over, such as one cut from a user's models.
_BRED_SHARES = {"atheris": 0.4, "guided": 0.08}


def has_atheris() -> bool:
    try:
        importlib.import_module("atheris")
    except ImportError:
        return False
    return True


def open_engine(
    name: str,
    target: Target,
    *,
    seed: int,
    number: int = 0,
    focus: Focus = UNFOCUSED,
    aimed_share: float = 1.0,
    differentiate: Differentiate | None = None,
) -> Engine:
    """`number` is the job's: engines of one campaign share their seed, and must not breed alike."""
    if name not in ENGINES:
        raise BadInput(f"there is no engine {name!r}: choose one of {', '.join(ENGINES)}")

    def drawn_focus(rng: random.Random) -> Focus:
        return focus if rng.random() < aimed_share else Focus(focus.optimizer)

    def blind(index: int) -> Case:
        aim = drawn_focus(random.Random(f"aim {seed} {index}"))
        return case_at(seed, index, target, focus=aim, differentiate=differentiate)

    if name == "random":
        return RandomEngine(blind)
    if name == "atheris" and not has_atheris():
        raise BadInput("Atheris cannot be imported here: use --engine guided")
    rng = random.Random(f"engine {seed} {number}")
    choices = Choices.seeded(rng.getrandbits(64))

    def breed(parent: Case, mate: Case | None = None, *, rewritten: str = "") -> Case:
        if mate is None:
            return mutate(parent, choices, target, focus=focus, rewritten=rewritten)
        return crossover(parent, mate, choices, target)

    scheduler = LibFuzzer if name == "atheris" else RarityScheduler
    dues = Dues(target, rng, lambda: drawn_focus(rng))
    aimer: Aiming = dues
    if focus.is_xla and (ops := focus.names.intersection(focusable_ops())) == focus.names:
        aimer = Sweeper(Sweep(choices, target, differentiate, ops), dues, rng)
    return GuidedEngine(blind, aimer, breed, rng, scheduler, _BRED_SHARES[name])

"""The guided engine under real libFuzzer and under its stand-in, on toy cases that spell a word."""

import contextlib
import functools
import itertools
import os
import random
import select
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from grapfuzz.corpus.case import Case, Graph
from grapfuzz.corpus.errors import Fault
from grapfuzz.engines import has_atheris
from grapfuzz.engines.guided import GuidedEngine
from grapfuzz.engines.libfuzzer import LibFuzzer
from grapfuzz.engines.reach import FEATURES, Reach
from grapfuzz.engines.scheduling import RarityScheduler

needs_atheris = pytest.mark.skipif(not has_atheris(), reason="Atheris does not import here")

SECRET = "cabdbcaddb"
BRED_SHARE = 0.2


def spelling(word):
    return Case(Graph((), (word,)))


def word_of(case):
    return case.graph.results[0]


def toy(scheduler, seed=0, *, breed=None, **options):
    rng, serial = random.Random(seed), itertools.count(10**6)

    def misspell(parent, mate=None):
        word, at = word_of(parent), rng.randrange(len(SECRET))
        return spelling(word[:at] + (word_of(mate)[at:] if mate else rng.choice("abcd") + word[at + 1 :]))

    def fresh(index):
        return spelling("".join(random.Random(index).choices("abcd", k=len(SECRET))))

    aimer = SimpleNamespace(aim=lambda: fresh(next(serial)), learn=lambda reach, wasted: None)
    return contextlib.closing(
        GuidedEngine(fresh, aimer, breed or misspell, rng, scheduler, BRED_SHARE, **options)
    )


@pytest.fixture(params=[LibFuzzer, RarityScheduler])
def toy_engine(request):
    if request.param is LibFuzzer:
        pytest.importorskip("atheris")
    return functools.partial(toy, request.param)


def drive(engine, count, features=lambda word: (), wasted=lambda word: False):
    words = []
    for index in range(count):
        words.append(word_of(engine.next_case(index)))
        engine.feedback(Reach(features(words[-1])), wasted=wasted(words[-1]))
    return words


def right_letters(word):
    return [FEATURES - 2 - depth for depth in range(len(SECRET)) if word.startswith(SECRET[: depth + 1])]


def tagging():
    """Breeds children that name their parents."""
    serial = iter(range(10**6))
    return lambda *parents: spelling(f"{'+'.join(map(word_of, parents))}/{next(serial)}")


def test_guidance_finds_what_chance_does_not_and_repeats_no_case(toy_engine):
    with toy_engine() as engine:
        words = drive(engine, 15000, right_letters)
    assert SECRET in words
    assert len(set(words)) == len(words)
    with toy_engine() as engine:
        assert SECRET not in drive(engine, 15000)


def test_a_seed_fixes_the_cases(toy_engine):
    def words(seed):
        with toy_engine(seed) as engine:
            return drive(engine, 300, right_letters)

    assert words(1) == words(1) != words(2)


def test_adopted_cases_are_bred_from_and_never_run(toy_engine):
    with toy_engine() as engine:
        first_fresh = engine.next_case(0)
    with toy_engine(breed=tagging()) as engine:
        engine.adopt(first_fresh, Reach())
        running = engine.next_case(0)
        engine.adopt(spelling("A"), Reach([0]))
        engine.adopt(spelling("B"), Reach([5, 1 << 17]))
        engine.adopt(spelling("nothing new"), Reach([5]))
        engine.feedback(Reach(), wasted=False)
        words = [word_of(running), *drive(engine, 1500)]
    assert not {word_of(first_fresh), "A", "B"} & set(words)
    parents = [word.partition("/")[0] for word in words if "/" in word]
    assert set(parents) == {"A", "B", "A+B", "B+A"}
    assert len(parents) / len(words) == pytest.approx(BRED_SHARE, abs=0.1)


def test_a_replay_does_not_pile_up_its_cases():
    with toy(RarityScheduler) as engine:
        tracemalloc.start()
        for feature in range(100):
            engine.adopt(spelling("a" * 100_000 + str(feature)), Reach([feature]))
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 1_000_000


def test_a_parent_of_wasted_children_gets_fewer(toy_engine):
    with toy_engine(breed=tagging()) as engine:
        for feature, name in enumerate(("good", "bad", "fine")):
            engine.adopt(spelling(name), Reach([feature]))
        words = drive(engine, 2500, wasted=lambda word: word.startswith("bad/"))
    good, bad = (sum(word.startswith(f"{name}/") for word in words) for name in ("good", "bad"))
    assert 0 < bad < good / 5


def test_a_full_corpus_forgets_its_oldest(toy_engine):
    with toy_engine(breed=tagging(), most_bytes=200) as engine:
        for feature in range(10):
            engine.adopt(spelling(f"entry{feature}"), Reach([feature]))
        bred = " ".join(drive(engine, 300))
    assert "entry9" in bred and "entry0" not in bred


def test_it_goes_on_after_a_generator_fails(toy_engine):
    def breed(*parents):
        if next(failures, False):
            raise ZeroDivisionError
        return child(*parents)

    failures, child = iter([True]), tagging()
    with toy_engine(breed=breed) as engine:
        engine.adopt(spelling("A"), Reach([0]))
        with pytest.raises(ZeroDivisionError):
            drive(engine, 50)
        assert any(word.startswith("A/") for word in drive(engine, 50))


@needs_atheris
def test_a_slow_case_is_no_timeout():
    with toy(LibFuzzer) as engine:
        engine.next_case(0)
        with pytest.raises(subprocess.TimeoutExpired):
            engine.scheduler.process.wait(2.5)


@needs_atheris
def test_the_death_of_libfuzzer_is_a_fault():
    with toy(LibFuzzer) as engine:
        drive(engine, 3)
        assert engine.cpu_seconds() > 0
        engine.scheduler.process.kill()
        with pytest.raises(Fault, match="libFuzzer ended"):
            drive(engine, 3)


ORPHANING = """
import sys
from grapfuzz.engines.libfuzzer import LibFuzzer

libfuzzer = LibFuzzer(0)
for feature in range(20):
    libfuzzer.propose()
    libfuzzer.report([feature])
print(libfuzzer.process.pid, flush=True)
sys.stdin.read()
"""


@needs_atheris
def test_libfuzzer_is_light_and_silent_and_dies_with_its_parent(tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", ORPHANING], cwd=tmp_path, **pipes) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert "numpy" not in Path(f"/proc/{child.pid}/maps").read_text()
        ended = os.pidfd_open(child.pid)
        parent.kill()
        assert parent.communicate() == (b"", b"")
    assert select.select([ended], [], [], 60)[0]
    os.close(ended)
    assert not list(tmp_path.iterdir())

from hypothesis import given
from hypothesis import strategies as st

from grapfuzz.store.progress import Progress, Reached
from grapfuzz.store.pruning import cover, is_outdated, level_off, prune
from grapfuzz.store.records import Entry


def entry(case, *blocks, version="2.22.0"):
    return Entry(case, version, frozenset(blocks), build=version)


def reached(entries):
    return {block for each in entries for block in each.blocks}


@given(st.lists(st.sets(st.integers(0, 12)), max_size=12))
def test_a_cover_loses_nothing_and_has_nothing_to_spare(cases, sets):
    entries = [entry(case, *blocks) for case, blocks in zip(cases, sets, strict=False)]
    kept = cover(entries)
    assert reached(kept) == reached(entries)
    assert all(reached(other for other in kept if other is not each) != reached(kept) for each in kept)


def test_the_smaller_of_two_equals_stays(cases):
    assert cover([entry(cases[-1], 1), entry(cases[0], 1)]) == [entry(cases[0], 1)]


def test_pruning_keeps_builds_apart_and_the_users_cases(folder, cases):
    kept = [entry(cases[0], 1, 2), entry(cases[1], 1, version="2.21.0"), Entry(cases[2])]
    for each in (*kept, entry(cases[3], 2)):
        folder.add_to_corpus(each)
    prune(folder)
    assert sorted(each.name for each in folder.corpus()) == sorted(each.name for each in kept)


def test_past_its_bound_the_corpus_loses_other_builds_first(folder, cases):
    folder.update_progress(lambda _: Progress(reached={"grappler": Reached(build="2.22.0")}))
    for index, case in enumerate(cases[:10]):
        folder.add_to_corpus(entry(case, index, version="2.22.0" if index < 4 else "2.21.0"))
    level_off(folder, 10)
    assert folder.corpus_size() == 10
    level_off(folder, 5)
    assert reached(folder.corpus()) == {0, 1, 2, 3}


def test_past_its_bound_the_corpus_keeps_the_current_build_of_each_optimizer(folder, cases):
    current = {"grappler": Reached(build="2.21.0"), "xla": Reached(build="2.22.0")}
    folder.update_progress(lambda _: Progress(reached=current))
    for index, case in enumerate(cases[:12]):
        folder.add_to_corpus(entry(case, index, version=f"2.2{index % 3}.0"))
    level_off(folder, 5)
    assert sorted(each.build for each in folder.corpus()) == ["2.21.0", "2.21.0", "2.22.0", "2.22.0"]


def test_only_a_build_that_is_no_older_outdates_an_entry(cases):
    stored = entry(cases[0], version="2.22.0")
    assert is_outdated(stored, "2.23.0-dev20261225", "nightly")
    assert is_outdated(stored, "2.22.0", "a wheel of one's own")
    assert not is_outdated(stored, "2.22.0", stored.build)
    assert not is_outdated(stored, "2.9.0", "old")
    assert not is_outdated(Entry(cases[0]), "2.23.0", "new")

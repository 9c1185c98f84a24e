"""The search over an optimizer's switches, for cases and for whole scripts."""

from collections.abc import Callable, Collection, Sequence

from grapfuzz.corpus.answers import Answer, Unknown


def first_guilty(
    order: Sequence[str],
    shows_without: Callable[[Sequence[str]], Answer],
    hunches: Collection[str] = (),
    *,
    is_dear: bool = False,
) -> str | Unknown | None:
    """The switch that brings it on, as they are switched on one by one. None if it needs none of them.

    A right hunch costs two questions. If a yes `is_dear`, as a hang is, it asks more questions that get a no.
    """
    guesses = [order.index(each) + 1 for each in hunches if each in order]
    # It shows with the first `guilty` switches on, and not with the first `innocent`.
    innocent, guilty, parts = -1, len(order), 8 if is_dear else 2
    while guilty - innocent > 1:
        near_guesses = [each for guess in guesses for each in (guess, guess - 1) if innocent < each < guilty]
        count = near_guesses[0] if near_guesses else innocent + max((guilty - innocent) // parts, 1)
        shows = shows_without(order[count:])
        if isinstance(shows, Unknown):
            return shows
        innocent, guilty = (innocent, count) if shows else (count, guilty)
        if shows and count in guesses and shows_without([order[count - 1]]) is False:
            break
    return order[guilty - 1] if guilty else None


def smallest_cure(order: Sequence[str], cures: Callable[[Sequence[str]], bool]) -> tuple[str, ...]:
    """A set with no switch to spare, as late in `order` as can be; empty if even all do not cure."""
    cure: list[str] = []
    while not (cure and cures(cure)):
        guilty = first_guilty(order, lambda off: not cures([*off, *cure]))
        if not isinstance(guilty, str):
            return ()
        cure.insert(0, guilty)
        order = order[order.index(guilty) + 1 :]
    return tuple(cure)

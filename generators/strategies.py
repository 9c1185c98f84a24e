"""The generators as a Hypothesis strategy."""

from collections.abc import Sequence

from hypothesis import strategies as st

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import generate


def cases(target: Target, *, size: int = 20, focus: Sequence[str] = ()) -> st.SearchStrategy[Case]:
    """Valid cases of up to about `size` nodes for the target, which shrink towards small and plain ones."""
    wanted = Focus.on(focus)  # A wrong name is reported now, not as a failing example.

    @st.composite
    def case(draw: st.DrawFn) -> Case:
        choices = Choices(lambda count: draw(st.integers(0, count - 1)) if count > 1 else 0)
        return generate(choices, target, size=choices.between(min(4, size), size), focus=wanted)

    return case()

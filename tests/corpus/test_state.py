import pytest
from sketch import BOOL, Sketch, body

from grapfuzz.corpus.analysis.state import mutates, owed, unpredictable
from grapfuzz.corpus.case import Type, producer

FLOAT = Type("float32")


def result_is_unpredictable(case, lab):
    return producer(case.graph.results[0]) in unpredictable(case, lab.target)


@pytest.mark.parametrize("ordered", [True, False])
def test_a_read_that_races_a_write_is_unpredictable(lab, ordered):
    s = Sketch()
    variable = s.variable(1)
    write = s.op("AssignAddVariableOp", variable, s.input(1), out=())
    read = s.op("ReadVariableOp", variable, out=FLOAT, after=[write] * ordered)
    case = s.case(s.op("Identity", read, after=[write]))
    assert mutates(case)
    assert result_is_unpredictable(case, lab) is not ordered


@pytest.mark.parametrize("by_data", [True, False])
def test_uninitialized_memory_taints_what_reads_it_and_not_what_waits_for_it(lab, by_data):
    s = Sketch()
    garbage = s.op("Empty", s.const([2], "int32"), out=Type("float32", (2,)))
    case = s.case(s.op("Neg", garbage) if by_data else s.op("Neg", s.input(1), after=[garbage]))
    assert result_is_unpredictable(case, lab) is by_data


@pytest.mark.parametrize("seed", [0, 7])
def test_a_shuffle_is_predictable_only_with_a_seed(lab, seed):
    source, s = Sketch(), Sketch()
    shuffled = source.stage(
        "ShuffleDataset", source.range(9), *(source.const(n, "int64") for n in (9, seed, 0))
    )
    assert result_is_unpredictable(s.case(s.next_of(source.graph(shuffled))), lab) is (seed == 0)


def test_a_random_number_in_a_body_reaches_the_caller(lab):
    s = Sketch()
    draw = body(lambda inner: inner.op("RandomUniform", inner.const([], "int32"), out=FLOAT))
    assert result_is_unpredictable(s.case(s.op("StatefulPartitionedCall", out=FLOAT, f=draw)), lab)


@pytest.mark.parametrize("used", [True, False])
def test_an_assertion_before_an_argument_is_owed_only_if_the_body_needs_it(used):
    s = Sketch()
    guard = s.op("Assert", s.input(False, "bool"), s.const(0), out=())
    guarded = s.op("Identity", s.input(1), after=[guard])
    first_or_second = body(lambda inner, a, b: inner.op("Neg", a if used else b), FLOAT, FLOAT)
    call = s.op("PartitionedCall", guarded, s.input(2), f=first_or_second)
    assert (guard in owed(s.graph(call))) is used


def test_one_side_of_a_merge_is_not_owed():
    s = Sketch()
    switch = s.op("Switch", s.input(1), s.parameter(BOOL), out=[FLOAT] * 2)
    side = s.op("Neg", switch)
    assert side not in owed(s.graph(s.op("Merge", side, f"{switch}:1", out=[FLOAT, Type("int32")])))


@pytest.mark.parametrize("exclusive", [True, False])
def test_a_merge_is_predictable_only_if_one_of_its_inputs_is_sure_to_be_dead(lab, exclusive):
    s = Sketch()
    switch = s.op("Switch", s.input(1), s.input(True, "bool"), out=[FLOAT] * 2)
    other = s.op("Neg", switch if exclusive else s.input(2))
    case = s.case(s.op("Merge", other, f"{switch}:1", out=[FLOAT, Type("int32")]))
    assert result_is_unpredictable(case, lab) is not exclusive


@pytest.mark.parametrize("is_read", [True, False])
def test_a_call_is_sure_to_die_only_of_an_argument_that_it_needs(lab, is_read):
    s = Sketch()
    switch = s.op("Switch", s.input(1), s.input(True, "bool"), out=[FLOAT] * 2)
    function = body(lambda b, x, y: b.op("Neg", x if is_read else y), FLOAT, FLOAT)
    call = s.op("PartitionedCall", switch, s.const(1), f=function)
    case = s.case(s.op("Merge", call, f"{switch}:1", out=[FLOAT, Type("int32")]))
    assert result_is_unpredictable(case, lab) is not is_read


@pytest.mark.parametrize("by_control", [True, False])
def test_an_effect_in_a_body_is_owed_only_to_a_control_edge(by_control):
    inner, s = Sketch(), Sketch()
    guard = inner.op("Assert", inner.const(False, "bool"), inner.const(0), out=())
    call = s.op("StatefulPartitionedCall", out=FLOAT, f=inner.graph(inner.const(1), effects=(guard,)))
    assert (guard in owed(s.graph(s.op("Identity", call, after=[call] * by_control)))) is by_control


def test_an_unread_port_of_identity_n_is_not_owed():
    s = Sketch()
    unread, read = s.op("Neg", s.input(1)), s.op("Neg", s.input(2))
    needed = owed(s.graph(s.op("IdentityN", unread, read, out=[FLOAT] * 2) + ":1"))
    assert (unread in needed, read in needed) == (False, True)


@pytest.mark.parametrize("past_the_merge", [True, False])
def test_a_control_edge_passes_chance_on_only_from_a_node_that_may_be_dead(lab, past_the_merge):
    s = Sketch()
    coin = s.op("Less", s.op("RandomUniform", s.const([], "int32"), out=FLOAT), s.const(0.5), out=BOOL)
    switch = s.op("Switch", s.input(1), coin, out=[FLOAT] * 2)
    side = s.op("Neg", switch)
    merge = s.op("Merge", side, f"{switch}:1", out=[FLOAT, Type("int32")])
    case = s.case(s.op("Neg", s.input(2), after=[merge if past_the_merge else side]))
    assert result_is_unpredictable(case, lab) is not past_the_merge

"""Nothing of a user's model or feeds reaches what is made to be shared."""

import itertools
import re
import stat

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from loading import loaded_from

from grapfuzz.checking.locating import without_origins
from grapfuzz.checking.verdict import answer
from grapfuzz.corpus.case import VALUE_DTYPES, numpy_dtype
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.corpus.case.file import read_case
from grapfuzz.findings.known import load_known
from grapfuzz.loading.cut import pieces
from grapfuzz.loading.request import keep
from grapfuzz.store.folder import Folder
from grapfuzz.store.publishing import publish
from grapfuzz.store.records import Entry
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.presence import presence

# In every name and string. Numbers are marked by being drawn from where no number of ours lies.
MARK = "qzx"
RATE, BOUNDARY, BUCKETS = 0.173828125, 4711.25, 77_773
NUMBER = re.compile(r"\d+(?:\.\d+)?")
ROWS, WIDTH = 3, 16


def marked(dtype, seed):
    """A row each for a feed, a constant and a variable."""
    random, shape = np.random.default_rng(seed), (ROWS, 2, WIDTH)
    if dtype == "string":
        return np.array(
            [f"{MARK}{index}@acme.example".encode() for index in range(np.prod(shape))], object
        ).reshape(shape)
    if dtype == "bool":
        return random.random(shape) < 0.5
    is_narrow = numpy_dtype(dtype).itemsize < 4
    numbers = random.integers(*((70, 128) if is_narrow else (1_000_000, 9_000_000)), shape)
    return (numbers * (1 + 1j) if dtype.startswith("complex") else numbers).astype(numpy_dtype(dtype))


def model_of(values):
    with tf.name_scope(f"{MARK}_layer"):
        variable = tf.Variable(values[2], name=f"{MARK}_weights")
    vocabulary = tf.lookup.KeyValueTensorInitializer([f"{MARK}_word"], tf.constant([BUCKETS], tf.int64))
    table = tf.lookup.StaticHashTable(vocabulary, 0, name=f"{MARK}_table")

    def model(qzx_input, qzx_text):
        with tf.name_scope(f"{MARK}_layer"):
            words = tf.strings.regex_replace(qzx_text, f"{MARK}_pattern", f"{MARK}_rewrite")
            scaled = tf.nn.leaky_relu(tf.cast(table[words], tf.float32), RATE) + BOUNDARY
            checked = tf.debugging.check_numerics(scaled, f"{MARK} is no number")
            bucket = tf.raw_ops.Bucketize(input=checked, boundaries=[BOUNDARY])
            # The bug's rows hang on all of that, so that it is all in a case that is not reduced.
            rows = tf.concat([qzx_input, tf.constant(values[1]), variable], 1)
            rows = tf.reshape(rows, [2, -1 + 0 * bucket])
            _, second = tf.unstack(tf.ensure_shape(rows, [2, ROWS * WIDTH]), name=f"{MARK}_rows")
            return {f"{MARK}_output": tf.stack([second, second])}

    return model


def shared_files(out, findings):
    keep(out, findings, load_known())
    publish(Folder(out), out.with_name("reports"), None, strict=False)
    return [path for path in out.parent.rglob("*") if path.is_file() and path.parent.name != "private"]


def assert_unmarked(paths, values):
    own = {float(np.real(each)) for each in values.flat} if values.dtype.kind not in "bO" else set()
    for path in paths:
        text = path.read_text()
        numbers = list(map(float, NUMBER.findall(text)))
        assert MARK not in text.lower(), path
        assert {RATE, BOUNDARY, BUCKETS}.isdisjoint(numbers), path
        # A small number may be a size or a part of a date, but three in a row are data.
        runs = (list(run) for is_own, run in itertools.groupby(numbers, own.__contains__) if is_own)
        assert path.suffix == ".html" or all(len(run) < 3 and max(run) < 1000 for run in runs), path
        assert not any(each > 1000 for each in own.intersection(numbers)), path


def assert_stands_in(case, values):
    for each in (
        each.array() for each in tensors(case) if each.dtype == str(values.dtype).replace("object", "string")
    ):
        if values.dtype == bool:
            assert not any(row.tobytes() in each.tobytes() for row in values.reshape(-1, WIDTH))
        else:
            assert not np.isin(each, values).any()


@pytest.mark.parametrize("dtype", VALUE_DTYPES)
@settings(max_examples=1)
@given(seed=st.integers(0, 2**32))
def test_no_mark_reaches_a_draft_a_script_a_case_or_a_report(lab, traced, tmp_path_factory, dtype, seed):
    values = marked(dtype, seed)
    case = traced(model_of(values), tf.constant(values[0]), tf.constant(f"{MARK}_word"))
    # Without its origins and with no time, the whole model is written up.
    for program, budget in ((case, Budget(runs=400)), (without_origins(case), Budget(runs=0))):
        (finding,) = answer(lab, program, budget, as_given=True).findings
        out = tmp_path_factory.mktemp("shared") / "out"
        paths = shared_files(out, [finding])
        assert {"issue.md", "repro.py", "case.json", "junit.xml", "report.html"} <= {
            each.name for each in paths
        }
        assert_unmarked(paths, values)
        assert_stands_in(finding.case, values)
        assert (finding.rewrite, finding.caveat) == ("ReplacePackWithTileReshape", "")
    assert "Bucketize" in {node.op for node in finding.case.walk()}


def test_the_check_for_marks_can_fail(tmp_path):
    values = marked("uint8", 0)
    for text in (MARK, str(RATE), str(values[0, 0].tolist())):
        (tmp_path / "issue.md").write_text(text)
        with pytest.raises(AssertionError):
            assert_unmarked([tmp_path / "issue.md"], values)


def test_the_pieces_of_a_model_in_the_corpus_have_no_mark(lab, traced, tmp_path):
    values = marked("int64", 0)
    folder = Folder(tmp_path)
    for piece in pieces(lab, traced(model_of(values), tf.constant(values[0]), tf.constant(f"{MARK}_word"))):
        folder.add_to_corpus(Entry(piece))
    assert {"LeakyRelu", "Pack"} <= {node.op for entry in folder.corpus() for node in entry.case.walk()}
    assert_unmarked(tmp_path.glob("corpus/*"), values)


def test_values_that_the_bug_needs_are_kept_in_one_file_apart(lab, traced, tmp_path):
    """Only for one string do the two rows differ."""
    secret = f"{MARK}@acme.example"
    digest = tf.fingerprint([secret]).numpy()

    def model(text):
        is_it = tf.cast(tf.reduce_all(tf.fingerprint(text) == digest), tf.float32)
        return tf.stack([tf.unstack(is_it * np.float32([[1], [2]]))[1]] * 2)

    case = without_origins(traced(model, tf.constant([secret])))
    (finding,) = answer(lab, case, Budget(runs=0), as_given=True).findings
    out = tmp_path / "out"
    assert_unmarked(shared_files(out, [finding]), digest)
    (private,) = (out / "private").glob("*.json")
    assert private.name == f"{finding.id}.private-values.json"
    assert (stat.S_IMODE(private.stat().st_mode), secret in private.read_text()) == (0o600, True)
    assert "has stand-ins for them" in (out / "findings" / finding.id / "issue.md").read_text()
    # The stand-ins do not show the bug, and must not pass for its fix.
    assert presence(lab, Folder(out).findings()[0]) == "cannot-run"
    (again,) = loaded_from(lab, str(out / "findings" / finding.id))
    assert (again.case, again.provenance.is_private) == (read_case(private), True)

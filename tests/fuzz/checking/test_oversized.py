"""An input that is too large is refused before it is parsed."""

import pytest
import tensorflow as tf

from grapfuzz.corpus.case import validation
from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.errors import BadInput
from grapfuzz.diagnose.script import check_script
from grapfuzz.findings.known import load_known
from grapfuzz.loading.config import Config
from grapfuzz.loading.feeds import read_feeds
from grapfuzz.loading.load import load
from grapfuzz.loading.sources import sources
from grapfuzz.oracles.worker.models import saved_graphs
from grapfuzz.oracles.worker.protos import decode


def loaded(path):
    """Without a Lab, as none may be needed."""
    (source,) = sources(str(path.parent))
    return load(None, source, None, ())


@pytest.mark.parametrize(
    ("name", "read"),
    [
        *((name, loaded) for name in ("graph.pb", "graph.pbtxt", "graph.meta", "saved_model.pb", "own.json")),
        ("feeds.json", read_feeds),
        ("config.pbtxt", lambda path: Config.read(None, path)),
        ("known.toml", lambda path: load_known([path], shipped=False)),
        ("script.py", check_script),
    ],
)
def test_a_huge_file_is_refused_by_its_size(tmp_path, name, read):
    with (tmp_path / name).open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(BadInput, match=f"{tmp_path.name}.*: the file is larger than"):
        read(tmp_path / name)


def test_nodes_are_counted_before_they_are_built(tmp_path, monkeypatch):
    """No file here is valid, so only a count that comes first can be the cause."""
    monkeypatch.setattr(validation, "MOST_NODES", 2)
    monkeypatch.setattr(decode, "_MOST_NODES", 2)
    path = tmp_path / "graph"
    path.write_text('{"op": "NoOp"}' * 3)
    with pytest.raises(BadInput, match="more than 2 nodes"):
        read_case(path)
    for content in (b"node { ? }" * 3, tf.compat.v1.GraphDef(node=[{"op": "?"}] * 3).SerializeToString()):
        path.write_bytes(content)
        with pytest.raises(decode.Unreadable, match="more than 2 nodes"):
            saved_graphs.graph_file(str(path))

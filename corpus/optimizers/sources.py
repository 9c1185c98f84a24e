"""Where in TensorFlow's tree a pass of Grappler's lies."""

from grapfuzz.corpus.optimizers.grappler import PASSES

FOLDER = "tensorflow/core/grappler/optimizers"
_STEMS = {"layout": "generic_layout_optimizer", "tfg_optimizer": "tfg_optimizer_hook"}


def stem_of(name: str) -> str:
    """The path of the pass's files, without ".cc", ".h" or "_test.cc"."""
    is_data = name in PASSES and PASSES[name].data
    return f"{FOLDER}/{'data/' * is_data}{_STEMS.get(name, name)}"

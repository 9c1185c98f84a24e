# arithmetic_optimizer makes a valid graph fail when it rewrites Sub, Square
import os
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf

def model(x):
    return [tf.square(x - x)]

def attempt(call):
    try:
        yield [np.array(value.numpy()) for value in call()]
    except tf.errors.OpError as error:
        yield f"{type(error).__name__}: {error.message}"

def run(optimize):
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not optimize, "min_graph_nodes": -1})
    step = tf.function(model)
    x = np.array(1, np.uint64)
    yield from attempt(lambda: step(x))

off, on = list(run(optimize=False)), list(run(optimize=True))
changed = any(isinstance(b, str) and not isinstance(a, str) for a, b in zip(off, on))
print("Optimizer off:", *off, "Optimizer on:", *on, sep="\n")
print("The optimizer changes the outcome." if changed else "Both outcomes agree.")
raise SystemExit(int(changed))

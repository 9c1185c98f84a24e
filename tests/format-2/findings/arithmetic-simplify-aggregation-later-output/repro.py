# arithmetic_optimizer returns a wrong value when it rewrites AddV2 with an op's later output
import os
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
import numpy as np
import tensorflow as tf

def model(x, y):
    _, switch = tf.raw_ops.Switch(data=x, pred=y)
    return [switch + switch]

def attempt(call):
    try:
        yield [np.array(value.numpy()) for value in call()]
    except tf.errors.OpError as error:
        yield f"{type(error).__name__}: {error.message}"

def run(optimize):
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not optimize, "min_graph_nodes": -1})
    step = tf.function(model)
    x = np.array(1.0, np.float32)
    y = np.array(True, bool)
    yield from attempt(lambda: step(x, y))

def same(x, y):
    return x.dtype == y.dtype and x.shape == y.shape and np.allclose(x, y, rtol=3e-04, atol=3e-04, equal_nan=True)

def agree(a, b):
    if isinstance(a, str) or isinstance(b, str):
        return isinstance(a, str) and isinstance(b, str)
    return all(map(same, a, b))

off, on = list(run(optimize=False)), list(run(optimize=True))
changed = not all(map(agree, off, on))
print("Optimizer off:", *off, "Optimizer on:", *on, sep="\n")
print("The optimizer changes the outcome." if changed else "Both outcomes agree.")
raise SystemExit(int(changed))

"""Breakpoints in the shared Lab, which spares a second import of TensorFlow."""

import contextlib


@contextlib.contextmanager
def instrumenting(lab):
    """Gives a function that arms the Lab with a plan, after which its pooled workers are all new."""

    def arm(plan):
        for worker in lab._pool.values():
            worker.close()
        lab.breakpoints, lab.uninstrumented = plan, ""
        lab.reached.clear()
        return lab

    before = lab.breakpoints
    try:
        yield arm
    finally:
        arm(before)

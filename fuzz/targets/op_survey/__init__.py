"""A survey asks TensorFlow for valid calls of the ops that no generator is written for.

`eligible` chooses the ops by their signatures. `guesses` and `operands` make up a call from the names of the
arguments, and `search` changes it according to TensorFlow's complaints. The worker can open no file or socket
during a call.

A call is dropped if it crashes, logs an error, writes to an operand, gives a NaN or an infinity, or gives
another result with other garbage in memory. `vetting` also drops it if its result depends on node names or on
oneDNN, or contradicts a shape function that is right about the op's other calls.

Up to ten calls of each op are kept. An operand whose values decide neither validity nor a shape gets a
domain, from which a case draws new values. The other operands stay as they were found.

The survey of the pinned release ships as corpus/calls.json.xz, and tools/survey.py makes it again. On another
release, the first campaign keeps the shipped calls that still hold, surveys the new ops, and caches the
result. The generators use that result only if their target comes from `survey.surveyed`.
"""

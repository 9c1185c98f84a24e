"""The generators, which turn a sequence of choices into a valid case.

The same code runs on a seeded `random.Random`, on a fuzzer's bytes and on Hypothesis's `draw`. The entry
points are `generate.generate`, `generate.case_at`, `mutation.mutate`, `mutation.crossover` and
`strategies.cases`. `building/weights.py` says how often each thing is drawn, and docs/generators.md says what
the cases reach.
"""

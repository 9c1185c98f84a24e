"""The sweep of XLA's lowerings, which builds each op that the baseline can run too, under each trial.

An op with a form in `ops/` or with a surveyed call is swept with no more code. Any other op needs an entry in
`subjects.py`. To add a trial, list it in `trials.TRIALS` and give it a weight in `weights.TRIALS`.
"""

"""The program that runs a user's script, unchanged, with some of the optimizer's switches overruled.

Like the worker it runs inside any target: on Python 3.7, with no grapfuzz installed. It judges nothing.
"""

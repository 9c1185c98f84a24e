"""The program that runs TensorFlow, inside any target. It reports what happened and judges nothing.

It needs the standard library, numpy and TensorFlow alone, runs on Python 3.7, and is spoken to in plain data.
"""

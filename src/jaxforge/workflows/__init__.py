"""What each command does, as a sequence of stages. This is also the Python API.

Stages are imported where they are used, so that a command loads only what it needs.
"""

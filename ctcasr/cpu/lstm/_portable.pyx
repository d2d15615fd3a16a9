# cython: cdivision=True, cpow=True, auto_pickle=False
"""The time steps in 4 lanes, for any CPU. setup.py has its flags."""

include "steps.pxi"

# cython: cdivision=True, cpow=True, auto_pickle=False
"""The time steps in 8 lanes, for x86-64 with AVX2 and FMA. setup.py has its flags."""

include "steps.pxi"

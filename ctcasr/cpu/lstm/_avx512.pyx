# cython: cdivision=True, cpow=True, auto_pickle=False
"""The time steps in 16 lanes, for x86-64 with AVX-512. setup.py has its flags."""

include "steps.pxi"

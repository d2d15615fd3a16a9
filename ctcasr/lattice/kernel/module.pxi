# One build of the kernel. It takes no Python objects: `_batch` calls it through ENTRY_POINTS.

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, M_LN2, M_LOG2E, NAN, exp, fabs, isfinite, isnan, log, sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from ctcasr.lattice.kernel.interface cimport (
    BOUNDARY, GAP, WIDEST, WILDCARD, Kernel, Objective, Utterance, padded,
)
from ctcasr.lattice.kernel.vectors cimport *

include "split.pxi"
include "softmax.pxi"
include "rows.pxi"
include "wildcard_scores.pxi"
include "slots.pxi"
include "wildcards.pxi"
include "recursion.pxi"

cdef Kernel entry_points = Kernel(
    Objective(plain_loss, write_gradient), Objective(wildcard_loss, write_pooled_gradient),
    &log_softmax_rows, &log_softmax_gradient_rows,
)
ENTRY_POINTS = PyCapsule_New(&entry_points, "ctcasr.Kernel", NULL)

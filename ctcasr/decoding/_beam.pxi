# The beam's entries, and what ties them to the tree of prefixes.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from ctcasr.decoding._language cimport NONE, Place, pair, same_future
from ctcasr.decoding._prefixes cimport Detour, Node, Prefixes, Step, find_child

cdef struct Entry:
    double score            # total + outlook
    double total            # ln(b + n)
    double blank            # ln b
    double label            # ln n
    double outlook          # what the Language expects
    Place place
    uint32_t recent         # the last four units, a byte of each
    Step step               # the last; the empty prefix has the blank
    int32_t node            # NONE until a new prefix has survived its first frame
    int32_t parent
    int32_t detours


cdef inline void follow(
    Entry *entry, const Entry *source, Step step, const Place *place, double total, double outlook
) noexcept nogil:
    """Make `entry` the prefix that is a step longer than `source`, which it may overwrite."""
    entry.score, entry.total, entry.blank, entry.label = total + outlook, total, -INFINITY, total
    entry.outlook, entry.place, entry.step = outlook, place[0], step
    entry.recent = source.recent << 8 | (step.unit & 255)
    entry.node, entry.parent, entry.detours = NONE, source.node, source.detours


cdef inline int32_t node_of(const Entry *entry, Prefixes prefixes) except -1 nogil:
    """A new entry's Node. The tree may have it from an earlier time in the beam."""
    cdef int32_t node = find_child(prefixes.nodes.data(), entry.parent, entry.step)
    if node != NONE:
        return node
    cdef Node *parent = &prefixes.nodes[entry.parent]
    cdef Node child
    child.step, child.parent, child.length = entry.step, entry.parent, parent.length + 1
    child.child, child.sibling, child.slot, child.loss = NONE, parent.child, NONE, INFINITY
    node = parent.child = prefixes.nodes.size()
    prefixes.nodes.push_back(child)
    return node


cdef Py_ssize_t recombine(
    Entry *entries, Py_ssize_t size, Prefixes prefixes, vector[int32_t] &table
) except -1 nogil:
    """Keep the best of each set of entries that differ only in the past. Returns how many are left.

    They would otherwise fill the beam. They must share their last few units too: by then their
    paths have met, and the gap between their acoustic scores has all but stopped changing.
    """
    cdef int bits = 3
    while (<Py_ssize_t>1 << bits) < 4 * size:
        bits += 1
    table.assign(<size_t>1 << bits, NONE)
    cdef Entry *entry
    cdef uint64_t key
    cdef Py_ssize_t at, cell, rival, kept = 0
    for at in range(size):
        entry = entries + at
        key = pair(entry.place.context, entry.place.spot) ^ entry.recent * 0x9E3779B1ULL
        cell = key * 0x9E3779B97F4A7C15ULL >> (64 - bits)
        while table[cell] != NONE and not _alike(entries + table[cell], entry):
            cell = (cell + 1) & (table.size() - 1)
        rival = table[cell]
        if rival == NONE:
            rival = table[cell] = kept
            kept += 1
        elif entries[rival].score >= entry.score:
            _give_way(entry, entries + rival, prefixes)
            continue
        else:
            _give_way(entries + rival, entry, prefixes)
        if rival != at:
            entries[rival] = entry[0]
            prefixes.nodes[entry.node].slot = rival
    return kept


cdef inline bint _alike(const Entry *one, const Entry *other) noexcept nogil:
    return (
        same_future(&one.place, &other.place)
        and one.recent == other.recent and one.step.unit == other.step.unit
    )


cdef inline int _give_way(const Entry *loser, Entry *winner, Prefixes prefixes) except -1 nogil:
    cdef Node *node = &prefixes.nodes[loser.node]
    cdef Detour detour
    cdef double loss = winner.score - loser.score
    node.slot = NONE
    # A loser can come back from its parent and lose again, for as long as a pause lasts.
    if loss < node.loss - 0.1:
        node.loss = loss
        detour.earlier, detour.length = winner.detours, prefixes.nodes[winner.node].length
        detour.loser, detour.detours = loser.node, loser.detours
        detour.change.total, detour.change.acoustic = -loss, loser.total - winner.total
        detour.change.lm = loser.place.lm_score - winner.place.lm_score
        winner.detours = prefixes.detours.size()
        prefixes.detours.push_back(detour)
    return 0


cdef int forget(Entry *entries, Py_ssize_t size, Prefixes prefixes) except -1 nogil:
    """Free the prefixes and detours that no entry leads back to."""
    cdef Py_ssize_t at
    prefixes.begin_sweep()
    for at in range(size):
        prefixes.node_marks[entries[at].node] = 1
        prefixes.detour_marks[entries[at].detours] = 1
    prefixes.sweep()
    for at in range(size):
        entries[at].node = prefixes.node_marks[entries[at].node]
        entries[at].parent = prefixes.node_marks[entries[at].parent]
        entries[at].detours = prefixes.detour_marks[entries[at].detours]
    return 0

# distutils: language = c++
# distutils: extra_compile_args = -std=c++17
# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""CTC prefix beam search.

For each prefix l in the beam, b(l) and n(l) sum the paths so far that collapse to l and end in a
blank, or in l's last unit e. With y the next frame's outputs, and k the prefix l without that e:

    b'(l) = (b(l) + n(l)) y[blank]
    n'(l) = (n(l) + b(k) + n(k)) y[e],    without n(k) if k too ends in e

All are kept as natural logs. A prefix's score adds what the Language expects of it. Each frame:

    stay        the recurrence, for the prefixes in the beam
    extend      new prefixes, by the likely labels
    prune       those too far below the best, then all but the best beam_size
    recombine   now and then, of prefixes with the same future, all but the best become Detours

A prefix that is spelling a hotword has a loan. One that makes the beam only with it is a guest.
Guests have places of their own, so the other prefixes fare as they would with no hotwords.
"""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, M_LN2
from libc.stdint cimport int32_t, uint64_t
from libcpp.vector cimport vector

from ctcasr.decoding._language cimport (
    FOUND, MORE, NONE, ROOT, Heat, Language, Place, Rules, advance, begin, conclude, expected,
    heat_at, settled,
)
from ctcasr.decoding._prefixes cimport CUT_SHORT, Ending, Node, Prefixes, Step, find_child
from ctcasr.decoding._transcript cimport Transcript

include "_arithmetic.pxi"
include "_beam.pxi"
include "_frame.pxi"

cdef enum:
    RECOMBINE_EVERY = 2     # frames
    FIRST_LOOK = 8          # among thousands of units, how many blocks' best are tried first
    UNINTERRUPTED = 4096    # frames between looks for Ctrl-C
    MARGIN = 2              # nats that a hotword may lie below the best even with all its weight
    FEWEST_GUESTS = 8       # or one for every BEAM_PER_GUEST places in the beam
    BEAM_PER_GUEST = 4

cdef struct Before:         # an Entry before this frame
    double score
    double total
    double blank
    uint64_t children       # bit (unit % 64) of each child that is in the beam
    double hope             # the score, and the most that a hotword may add to it with one unit
    uint64_t hot_units


cdef class Search:
    """The state of one utterance's search. One thread at a time may use it."""

    cdef Language language
    cdef Rules rules
    cdef Prefixes prefixes
    cdef Transcript transcript
    cdef int32_t blank
    cdef Py_ssize_t beam_size
    cdef double beam_threshold, token_threshold, blank_penalty
    cdef double beam_reach, token_reach  # how much more of each hotwords get
    cdef Py_ssize_t most_guests
    cdef bint confined      # unlisted words are impossible, or as good as
    cdef bint recombines
    cdef bint is_plain      # it is not confined, and has no hotwords or blank penalty
    cdef readonly Py_ssize_t frames
    cdef bint impossible    # some frame left no prefix any probability

    # The beam is the first `size` entries, and a frame's new prefixes follow, up to `count`.
    cdef vector[Entry] entries
    cdef Py_ssize_t size, count
    cdef Frame frame
    cdef double lead        # the best score before this frame
    cdef double hope        # and the best hope
    cdef double best        # the best score after it
    cdef double bar         # the beam_size-th best score, as far as is known
    cdef vector[double] contenders  # the first `contending` are the scores that may make the beam
    cdef Py_ssize_t contending
    cdef vector[Before] before
    cdef vector[Offer] offers
    cdef vector[double] peaks, spare
    cdef vector[int32_t] active, table

    def __cinit__(self, Language language not None, word_list, settings):
        self.language, self.rules = language, language.rules
        self.prefixes = Prefixes()
        self.transcript = Transcript(language, self.prefixes, word_list)
        self.blank = word_list.vocabulary.blank
        self.beam_size = settings.beam_size
        self.beam_threshold = settings.beam_threshold
        self.token_threshold = settings.token_threshold
        self.blank_penalty = settings.blank_penalty
        if self.rules.greatest_weight:
            self.beam_reach = max(self.rules.greatest_weight + MARGIN - self.beam_threshold, 0)
            self.token_reach = max(self.rules.greatest_weight - self.token_threshold, 0)
        self.most_guests = max(self.beam_size // BEAM_PER_GUEST, <Py_ssize_t>FEWEST_GUESTS)
        if self.rules.lm != NULL:
            self.rules.lm_weight, self.rules.word_bonus = settings.lm_weight, settings.word_bonus
        if self.rules.word_lm and abs(settings.unknown_penalty) > 1e6:
            self.rules.closed = True
        elif self.rules.word_lm:
            self.rules.unknown_penalty = abs(settings.unknown_penalty)
        self.confined = self.rules.closed or self.rules.stand_in != 0
        self.is_plain = not (self.confined or self.rules.hot or self.blank_penalty)
        self.recombines = self.rules.lm != NULL or word_list.names is not None

        self.frame.size = language.units.size() - 2
        self.offers.resize(self.frame.size)
        self.peaks.resize((self.frame.size + BLOCK - 1) // BLOCK)
        self.frame.peaks = self.peaks.data()
        self._make_room(32 + self.peaks.size())
        self.entries[0].label = -INFINITY  # the empty prefix; its other fields are 0
        self.entries[0].place = begin(&self.rules)
        self.entries[0].step = Step(self.blank, NONE)
        self.size = 1

    def feed(self, log_probs, bint check_first):
        """Search on through a C-ordered (T, C) array of float32 or float64.

        Returns the index of the first frame that is not log-probs, or -1. With `check_first`, the
        search is then as it was.
        """
        cdef Py_buffer view
        PyObject_GetBuffer(log_probs, &view, PyBUF_C_CONTIGUOUS)
        try:
            if view.ndim != 2 or view.shape[1] != self.frame.size or view.itemsize not in (4, 8):
                raise ValueError("a frame must be one float32 or float64 for each unit")
            self.frame.wide = view.itemsize == 8
            with nogil:
                faulty = self._feed(<const char *>view.buf, view.shape[0], check_first)
            return faulty
        finally:
            PyBuffer_Release(&view)

    def hypotheses(self, Py_ssize_t count, bint is_partial=False):
        """The best `count`, were the utterance to end here."""
        cdef vector[Ending] endings
        self._end(endings, False)
        if endings.empty():
            self._end(endings, True)
        if count > 1:
            return self.transcript.ranked(endings, count)
        cdef size_t at, best = 0
        for at in range(endings.size()):
            if endings[at].scores.total > endings[best].scores.total:
                best = at
        return [self.transcript.best(endings[best], is_partial)]

    @property
    def remembered(self):
        """How many Nodes and Detours the search holds."""
        return self.prefixes.nodes.size() + self.prefixes.detours.size()

    cdef Py_ssize_t _feed(self, const char *rows, Py_ssize_t length, bint check) except -2 nogil:
        cdef Py_ssize_t t, stride = <Py_ssize_t>self.frame.size * (8 if self.frame.wide else 4)
        for t in range(length if check else 0):
            if not read_frame(&self.frame, rows + t * stride):
                return t
        for t in range(length):
            if not read_frame(&self.frame, rows + t * stride):
                return t
            if not (self.size == 1 and self.is_plain and self._step_alone()):
                self._step()
            self.frames += 1
            if self.prefixes.nodes.size() + self.prefixes.detours.size() > self.prefixes.sweep_at:
                forget(self.entries.data(), self.size, self.prefixes)
            if (t + 1) % UNINTERRUPTED == 0:
                with gil:
                    PyErr_CheckSignals()
        return -1

    cdef int _step(self) except -1 nogil:
        if self.blank_penalty:
            lower_maxima(&self.frame, self.blank, self.blank_penalty)
        self._stay()
        cdef double floor = self.frame.top - self.token_threshold, tried = INFINITY
        if self.peaks.size() > 2 * FIRST_LOOK:
            # The likeliest few raise the bar, which spares sorting the thousands behind them.
            tried = self._first_look(floor - self.token_reach)
            self._extend(tried, INFINITY, floor)
        self._extend(floor - self.token_reach, tried, floor)
        if self.confined and self.best < self.lead + floor:
            # No prefix can use a likely unit, so measure the threshold from what they can use.
            tried, floor = floor, self.best - self.lead - self.token_threshold
            self._extend(floor, tried - self.token_reach, floor)
        self._prune()
        if self.recombines and self.size > 1 and (self.frames + 1) % RECOMBINE_EVERY == 0:
            if self.beam_threshold != INFINITY or self.size >= self.beam_size:
                self.size = recombine(self.entries.data(), self.size, self.prefixes, self.table)
        return 0

    cdef inline bint _step_alone(self) except -1 nogil:
        """`_step` for one prefix, if the frame has one likely unit and leaves one prefix.

        Most frames of a good model are such. For any other this changes nothing, and is False.
        """
        cdef int32_t unit = sole_unit(&self.frame, self.frame.top - self.token_threshold)
        if unit == NONE:
            return False
        cdef Entry *entry = self.entries.data()
        cdef double blank = entry.total + log_prob(&self.frame, self.blank)
        cdef double label = entry.label + log_prob(&self.frame, entry.step.unit)
        cdef double moves = entry.blank if unit == entry.step.unit else entry.total
        cdef double stays = max(blank, label)  # which is at most ln 2 below their sum
        moves += self.frame.top
        if max(stays, moves) <= NOTHING:
            return False
        if (unit == self.blank) | (moves < stays - self.beam_threshold):
            entry.blank, entry.label, entry.total = blank, label, log_add(blank, label)
            entry.score = entry.total + entry.outlook
            return True
        cdef Place place = entry.place
        cdef Step step = Step(unit, NONE)
        if advance(&self.rules, &place, unit, 0, &step.word) != FOUND:
            return False
        cdef double outlook = expected(&self.rules, &place)
        if not stays + M_LN2 + entry.outlook < moves + outlook - self.beam_threshold:
            return False
        self.prefixes.nodes[entry.node].slot = NONE
        follow(entry, entry, step, &place, moves, outlook)
        entry.node = node_of(entry, self.prefixes)
        self.prefixes.nodes[entry.node].slot = 0
        return True

    cdef inline void _stay(self) noexcept nogil:
        cdef Entry *entries = self.entries.data()
        cdef Before *before = self.before.data()
        cdef const Node *nodes = self.prefixes.nodes.data()
        cdef double *contenders = self.contenders.data()
        cdef Entry *entry
        cdef Py_ssize_t at, source, contending = 0
        cdef double inflow, label, lead = -INFINITY, best = -INFINITY
        cdef double blank = log_prob(&self.frame, self.blank) - self.blank_penalty
        for at in range(self.size):
            entry = entries + at
            before[at] = Before(entry.score, entry.total, entry.blank, 0, entry.score, 0)
            lead = max(lead, entry.score)
        self.hope = self._add_hopes() if self.rules.hot else lead
        for at in range(self.size):
            entry = entries + at
            label = entry.label
            source = nodes[entry.parent].slot
            if source != NONE and entry.node != 0:
                before[source].children |= <uint64_t>1 << (entry.step.unit & 63)
                inflow = before[source].total
                if entries[source].step.unit == entry.step.unit:
                    inflow = before[source].blank
                if inflow > entry.total:  # most of its paths now come by the parent's detours
                    entry.detours = entries[source].detours
                label = log_add(label, inflow)
            entry.label = label + log_prob(&self.frame, entry.step.unit)
            entry.blank = entry.total + blank
            entry.total = log_add(entry.blank, entry.label)
            entry.score = entry.total + entry.outlook
            best = max(best, entry.score)
            contenders[contending] = entry.score
            contending += entry.score > NOTHING
        self.lead, self.best, self.bar = lead, best, NOTHING
        self.count, self.contending = self.size, contending

    cdef double _add_hopes(self) noexcept nogil:
        """Returns the best."""
        cdef Before *before = self.before.data()
        cdef double best = -INFINITY
        cdef Heat heat
        cdef Py_ssize_t at
        for at in range(self.size):
            heat = heat_at(&self.rules, &self.entries[at].place)
            before[at].hope += heat.hope + self.beam_reach * (heat.units != 0)
            before[at].hot_units = heat.units
            best = max(best, before[at].hope)
        return best

    cdef double _first_look(self, double floor) noexcept nogil:
        cdef double *peaks = self.spare.data()
        cdef Py_ssize_t at, count = 0
        for at in range(<Py_ssize_t>self.peaks.size()):
            peaks[count] = self.peaks[at]
            count += self.peaks[at] > floor
        if count <= FIRST_LOOK:
            return floor
        nth_element(peaks, peaks + count - FIRST_LOOK, peaks + count)
        return peaks[count - FIRST_LOOK]

    cdef inline double _cutoff(self) noexcept nogil:
        return max(self.bar, self.best - self.beam_threshold)

    cdef int _extend(self, double low, double high, double floor) except -1 nogil:
        """Try the labels with low <= log-prob < high. Below `floor`, only hotwords may use them."""
        low = max(low, self._cutoff() - self.hope)
        if low >= high:
            return 0
        cdef Py_ssize_t offers = gather(&self.frame, low, high, self.blank, self.offers.data())
        cdef Py_ssize_t offer, at, kept, active = self.size if offers else 0
        cdef double needed
        cdef const Before *before
        cdef uint64_t bit
        for at in range(active):
            self.active[at] = at
        for offer in range(offers):
            if self.contending >= 2 * self.beam_size:
                self._raise_bar()
            # A prefix too weak for one label is too weak for those after it.
            needed, kept = self._cutoff() - self.offers[offer].log_prob, 0
            for at in range(active):
                self.active[kept] = self.active[at]
                kept += self.before[self.active[at]].hope >= needed
            active = kept
            if not active:
                break
            bit = self.rules.units[self.offers[offer].unit].bit
            for at in range(active):
                before = &self.before[self.active[at]]
                if (before.score >= needed) | (before.hot_units & bit != 0):
                    self._extend_one(self.active[at], self.offers[offer], floor)
        return 0

    cdef inline int _extend_one(self, int32_t slot, Offer offer, double floor) except -1 nogil:
        cdef Step step = Step(offer.unit, NONE)
        cdef const Entry *source
        cdef Place place
        cdef double outlook, score, total = self.before[slot].total
        cdef int32_t twin, choice = 0
        cdef int result = MORE
        cdef bint ends = self.rules.units[offer.unit].ends
        if self.entries[slot].step.unit == offer.unit:
            total = self.before[slot].blank
        total += offer.log_prob
        if self.is_plain and total + self.entries[slot].outlook < self.best - self.beam_threshold:
            return 0
        while result & MORE:
            source = &self.entries[slot]
            place = source.place
            result = advance(&self.rules, &place, offer.unit, choice, &step.word)
            choice += 1
            if not result & FOUND:
                break
            outlook = expected(&self.rules, &place)
            score = total + outlook
            if not (self._survives(score) or self._is_guest(score, place.loan, self.bar)):
                continue
            if offer.log_prob < floor and not _favoured(&source.place, &place, ends):
                continue
            if self.before[slot].children >> (offer.unit & 63) & 1:
                twin = find_child(self.prefixes.nodes.data(), source.node, step)
                if twin != NONE and self.prefixes.nodes[twin].slot != NONE:
                    continue  # _stay has counted these paths

            follow(&self.entries[self.count], source, step, &place, total, outlook)
            self.best = max(self.best, score)
            self.contenders[self.contending] = score
            self.contending += 1
            self.count += 1
            if self.count == <Py_ssize_t>self.entries.size():
                self._make_room(2 * self.count)
        return 0

    cdef inline bint _survives(self, double score) noexcept nogil:
        return (score >= self.bar) & (score >= self.best - self.beam_threshold)

    cdef inline bint _is_guest(self, double score, double loan, double bar) noexcept nogil:
        return (loan > 0) & (score + loan >= bar) & (
            score >= self.best - self.beam_threshold - self.beam_reach
        )

    cdef double _bar_for_guests(self) noexcept nogil:
        """It overwrites the contenders."""
        cdef double *scores = self.contenders.data()
        cdef const Entry *entry
        cdef Py_ssize_t at, count = 0
        for at in range(self.count):
            entry = &self.entries[at]
            scores[count] = entry.score + entry.place.loan
            count += (
                self._is_guest(entry.score, entry.place.loan, self.bar)
                & (not self._survives(entry.score))
            )
        if count <= self.most_guests:
            return self.bar
        return kth_best(scores, count, self.most_guests, self.spare.data())

    cdef void _raise_bar(self) noexcept nogil:
        cdef double *scores = self.contenders.data()
        cdef double bar = kth_best(scores, self.contending, self.beam_size, self.spare.data())
        cdef Py_ssize_t at, kept = 0
        for at in range(self.contending):
            scores[kept] = scores[at]
            kept += scores[at] > bar
        self.bar, self.contending = bar, self.beam_size
        for at in range(kept, self.beam_size):
            scores[at] = bar

    cdef inline int _prune(self) except -1 nogil:
        cdef Entry *entries = self.entries.data()
        cdef Py_ssize_t at, kept = 0, ties = self.beam_size
        cdef Py_ssize_t guests = 2 * self.most_guests * self.rules.hot  # which allows for ties
        cdef bint stays
        if not self.contending:
            self._carry_on()
            return 0
        if self.contending > self.beam_size:
            self._raise_bar()
        if self.bar != NOTHING:
            for at in range(self.contending):
                ties -= self.contenders[at] > self.bar
        cdef double guests_bar = self._bar_for_guests() if self.rules.hot else INFINITY
        for at in range(self.count):
            if self._survives(entries[at].score):
                ties -= entries[at].score == self.bar
                stays = ties >= 0 or entries[at].score != self.bar
            else:
                stays = guests > 0 and self._is_guest(
                    entries[at].score, entries[at].place.loan, guests_bar
                )
                guests -= stays
            if stays:
                if entries[at].node == NONE:
                    entries[at].node = node_of(entries + at, self.prefixes)
                self.prefixes.nodes[entries[at].node].slot = kept
                if kept != at:
                    entries[kept] = entries[at]
                kept += 1
            elif at < self.size:
                self.prefixes.nodes[entries[at].node].slot = NONE
        self.size = kept
        return 0

    cdef void _carry_on(self) noexcept nogil:
        """Pass over a frame that no prefix can explain, so that there is still an answer."""
        cdef Entry *entry
        cdef Py_ssize_t at
        self.impossible = True
        for at in range(self.size):
            entry = &self.entries[at]
            entry.total = entry.blank = self.before[at].total
            entry.label, entry.score = -INFINITY, self.before[at].score

    cdef int _make_room(self, size_t count) except -1 nogil:
        self.entries.resize(count)
        self.before.resize(count)
        self.contenders.resize(count)
        self.spare.resize(count)
        self.active.resize(count)
        return 0

    cdef int _end(self, vector[Ending] &endings, bint cut_short) except -1:
        """List the ways to end here. With `cut_short`, a word in progress is left out."""
        cdef const Entry *entry
        cdef Ending ending
        cdef Place place
        cdef Py_ssize_t at
        cdef int32_t choice
        cdef int result
        for at in range(self.size):
            entry = &self.entries[at]
            ending.node, ending.detours = entry.node, entry.detours
            ending.word = CUT_SHORT if cut_short else NONE
            ending.scores.acoustic = -INFINITY if self.impossible else entry.total
            result, choice = MORE, 0
            while result & MORE:
                place, result = entry.place, FOUND
                if not cut_short and place.spot != ROOT:
                    if not self.rules.bounded:
                        break  # its words end at their own last units
                    result = advance(&self.rules, &place, self.frame.size, choice, &ending.word)
                choice += 1
                if result & FOUND:
                    conclude(&self.rules, &place)
                    ending.scores.lm = place.lm_score
                    ending.scores.total = entry.total + settled(&self.rules, &place)
                    endings.push_back(ending)
        return 0


cdef inline bint _favoured(const Place *before, const Place *after, bint ends) noexcept nogil:
    """Whether the step goes on with a hotword, or completes one. A unit that `ends` may be one."""
    return after.loan > 0 or ((before.loan > 0 or ends) and after.phrase != 0)

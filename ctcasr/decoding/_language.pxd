# Everything but the acoustics, as one automaton over units: the words that may be spelt, the
# n-gram model and the hotwords. The search knows it only through begin, advance and conclude.
#
# Words are spelt in symbols, and a unit adds any number of them. The spellings form a trie whose
# nodes are Spots. A word ends at the next unit that breaks or, if that is marked or the model has
# no word boundary, at its own last unit. Until then it is charged the summed unigram probability of
# the words that it may become (the look-ahead) and lent a share of any hotword that it may
# complete. Both steer the pruning only: a finished hypothesis's score has neither.
#
# Spots lie in breadth-first order, so a Spot's children are adjacent, in order of symbol.
# Scores are in nats.

from cython.operator cimport dereference
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp cimport bool
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from ctcasr.ngram._tables cimport EOS, UNK, Automaton, State, Tables, begin_state, score_word

cdef extern from *:
    const double M_LN10

cdef enum:
    ROOT = 0           # the Spot between words
    OUTSIDE = 1        # the Spot of every spelling that begins no listed word
    MASKED = 63        # symbols below this have a bit of their own in Spot.symbols
    NONE = -1
    FOUND = 1          # advance's flags: this choice leads somewhere,
    MORE = 2           # and there is another to try

cdef struct Spot:
    uint64_t symbols   # which have a child; bit MASKED stands for all the later ones
    int32_t children   # the first; they end where the next Spot's begin
    int32_t words      # likewise for the words spelt exactly so
    float lookahead
    int32_t symbol
    int32_t depth
    int32_t heat       # 0 unless it is on the way to a hotword's word

cdef struct Heat:
    uint64_t units     # the Unit.bit of each that goes on with a hotword
    float loan         # where no phrase is under way
    float hope         # likewise, the most that is lent or earned after one more symbol

cdef struct Word:
    uint32_t lm_id
    int32_t hot_id     # or NONE
    bool silent        # a pause, which nothing scores or counts
    bool unlisted      # here only so that a hotword of negative weight can be matched

cdef struct Unit:
    int32_t symbols    # the first, in Rules.symbols; they end where the next Unit's begin
    int32_t lm_id      # in a model over units, or NONE
    uint64_t bit       # of its symbol or, if it has none, the highest
    bool breaks
    bool splits        # it breaks only so that a hotword may begin here, and ends no word
    bool ends          # it is the last of its word

cdef struct Phrase:    # a run of words that begins a hotword; Phrase 0 is the empty one
    int32_t shorter    # its longest proper end that is a Phrase too
    double earned      # the weights of the hotwords that it ends with

ctypedef unordered_map[uint64_t, int32_t] PhraseSteps   # by pair(phrase, hot_id)
ctypedef unordered_map[uint64_t, float] Loans           # by pair(phrase, spot), for phrases but 0

cdef struct Rules:
    const Spot *spots
    const Word *words
    const Unit *units  # one more than the model has: the end of the utterance, which breaks
    const int32_t *symbols
    const Heat *heats
    const Phrase *phrases
    PhraseSteps *phrase_steps
    Loans *loans
    const Automaton *lm  # or NULL
    bool word_lm
    bool bounded       # the model has a word boundary
    bool closed        # only listed words may be spelt
    bool hot
    bool by_letters    # no unit has several symbols, or both ends a word and spells
    double greatest_weight
    double stand_in    # if not 0, the score of a listed word that the n-gram model lacks
    double lm_weight
    double word_bonus
    double unknown_penalty

cdef struct Place:     # where a prefix has got to, and what it has scored
    State context
    int32_t spot
    int32_t phrase
    float loan         # hotword credit that is not yet earned
    double lm_score
    double extras      # word bonuses and earned hotword credit


cdef class Language:
    cdef Rules rules
    cdef Tables tables
    cdef vector[Spot] spots
    cdef vector[Word] words
    cdef vector[Unit] units
    cdef vector[int32_t] symbols
    cdef vector[Heat] heats
    cdef vector[Phrase] phrases
    cdef PhraseSteps phrase_steps
    cdef Loans loans
    cdef int _grow_trie(self, list spellings) except -1
    cdef int _look_ahead(self, list unigrams, double unknown) except -1
    cdef int _add_hotwords(self, hotwords) except -1
    cdef Heat *_heat_of(self, int32_t spot) except NULL


cdef inline Place begin(const Rules *rules) noexcept nogil:
    cdef Place place
    place.context = begin_state(rules.lm) if rules.lm != NULL else 0
    place.spot = ROOT
    place.phrase = 0
    place.loan = place.lm_score = place.extras = 0
    return place


cdef inline int advance(
    const Rules *rules, Place *place, int32_t unit, int32_t choice, int32_t *word
) noexcept nogil:
    """Move `place` past one unit, and write the listed word that this ends, or NONE.

    Homophones, and words that begin others, give several ways to do it. They are numbered by
    `choice`, from 0 for as long as the result has MORE.
    """
    cdef const Unit *spelt = rules.units + unit
    cdef const Spot *spot
    cdef int32_t at, count
    cdef int result = FOUND
    word[0] = NONE
    if spelt.breaks and place.spot != ROOT:
        place.extras -= rules.word_bonus * spelt.splits
        result = _close_word(rules, place, choice, word)
        if not result:
            return 0

    for at in range(spelt.symbols, spelt[1].symbols):
        if not _spell(rules, place, rules.symbols[at]):
            return 0

    if spelt.ends:
        result = _close_word(rules, place, choice, word)
        if not result:
            return 0
    elif not rules.bounded and spelt.symbols != spelt[1].symbols:
        spot = rules.spots + place.spot
        count = spot[1].words - spot.words
        if choice < count:
            word[0] = spot.words + choice
            _end_word(rules, place, rules.words + word[0])
            result |= MORE * (choice + 1 < count + (spot.symbols != 0))

    if spelt.lm_id != NONE:
        _predict(rules, place, spelt.lm_id)
    if rules.hot:
        place.loan = _loan(rules, place)
    return result


cdef inline void conclude(const Rules *rules, Place *place) noexcept nogil:
    """Score the end of the sentence."""
    if rules.lm != NULL:
        _predict(rules, place, EOS)


cdef inline double settled(const Rules *rules, const Place *place) noexcept nogil:
    """What the finished words add to the acoustic score."""
    return rules.lm_weight * place.lm_score + place.extras


cdef inline double expected(const Rules *rules, const Place *place) noexcept nogil:
    """The same, with a guess at the word in progress."""
    return (
        rules.lm_weight * (place.lm_score + rules.spots[place.spot].lookahead)
        + place.extras + rules.word_bonus * (place.spot != ROOT)
    )


cdef inline Heat heat_at(const Rules *rules, const Place *place) noexcept nogil:
    """Which units may leave a prefix with hotword credit, and how much at the most."""
    cdef int32_t index = rules.spots[place.spot].heat
    if not rules.by_letters:
        return Heat(~<uint64_t>0, 0, rules.greatest_weight)
    if index and place.phrase:
        return Heat(rules.heats[index].units, 0, rules.greatest_weight)
    return rules.heats[index]


cdef inline uint64_t bit_of(int32_t symbol) noexcept nogil:
    return <uint64_t>1 << min(symbol, <int32_t>MASKED)


cdef inline bint same_future(const Place *one, const Place *other) noexcept nogil:
    return one.context == other.context and one.spot == other.spot and one.phrase == other.phrase


cdef inline uint64_t pair(uint32_t high, uint32_t low) noexcept nogil:
    return <uint64_t>high << 32 | low


cdef inline int32_t child(const Spot *spots, int32_t parent, int32_t symbol) noexcept nogil:
    """The Spot that `symbol` leads to, or OUTSIDE."""
    cdef const Spot *spot = spots + parent
    cdef uint64_t bit = bit_of(symbol)
    if not spot.symbols & bit:
        return OUTSIDE
    cdef int32_t middle, low = spot.children + _count_bits(spot.symbols & (bit - 1))
    if symbol < MASKED:
        return low
    cdef int32_t high = spot[1].children - 1
    while low < high:
        middle = low + ((high - low) >> 1)
        if spots[middle].symbol < symbol:
            low = middle + 1
        else:
            high = middle
    return low if spots[low].symbol == symbol else OUTSIDE


cdef inline int32_t _count_bits(uint64_t bits) noexcept nogil:
    # The builtin is a library call on baseline x86-64.
    bits -= (bits >> 1) & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + ((bits >> 2) & 0x3333333333333333ULL)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef inline bint _spell(const Rules *rules, Place *place, int32_t symbol) noexcept nogil:
    cdef int32_t spot = child(rules.spots, place.spot, symbol)
    if spot == OUTSIDE:
        if rules.closed:
            return False
        # OUTSIDE's own depth is 0: the letters before it were paid for on the way in.
        place.lm_score -= rules.unknown_penalty * (rules.spots[place.spot].depth + 1)
    place.spot = spot
    return True


cdef inline void _predict(const Rules *rules, Place *place, uint32_t lm_id) noexcept nogil:
    place.lm_score += M_LN10 * score_word(rules.lm, place.context, lm_id, &place.context)


cdef inline int _close_word(
    const Rules *rules, Place *place, int32_t choice, int32_t *word
) noexcept nogil:
    """End the word in progress, listed or not. Returns advance's flags."""
    cdef const Spot *spot = rules.spots + place.spot
    cdef int32_t count = spot[1].words - spot.words
    if count and not rules.words[spot.words].unlisted:
        word[0] = spot.words + choice
        _end_word(rules, place, rules.words + word[0])
        return FOUND | MORE * (choice + 1 < count)
    if rules.closed:
        return 0
    _end_unknown_word(rules, place, spot.depth)
    _match(rules, place, rules.words[spot.words].hot_id if count else NONE)
    return FOUND


cdef inline void _end_word(const Rules *rules, Place *place, const Word *word) noexcept nogil:
    place.spot = ROOT
    if word.silent:
        return
    if word.lm_id == UNK and rules.stand_in != 0:
        score_word(rules.lm, place.context, UNK, &place.context)
        place.lm_score += rules.stand_in
    elif rules.word_lm:
        _predict(rules, place, word.lm_id)
    place.extras += rules.word_bonus
    _match(rules, place, word.hot_id)


cdef inline void _end_unknown_word(const Rules *rules, Place *place, int32_t unpaid) noexcept nogil:
    place.spot = ROOT
    place.extras += rules.word_bonus
    if rules.word_lm:
        place.lm_score -= rules.unknown_penalty * unpaid
        _predict(rules, place, UNK)


cdef inline void _match(const Rules *rules, Place *place, int32_t hot_id) noexcept nogil:
    if rules.hot:
        place.phrase = _next_phrase(rules, place.phrase, hot_id)
        place.extras += rules.phrases[place.phrase].earned


cdef inline int32_t _next_phrase(const Rules *rules, int32_t phrase, int32_t hot_id) noexcept nogil:
    """One step of Aho and Corasick's matcher, over words."""
    cdef unordered_map[uint64_t, int32_t].iterator step
    while hot_id != NONE:
        step = rules.phrase_steps.find(pair(phrase, hot_id))
        if step != rules.phrase_steps.end():
            return dereference(step).second
        if phrase == 0:
            break
        phrase = rules.phrases[phrase].shorter
    return 0


cdef inline float _loan(const Rules *rules, const Place *place) noexcept nogil:
    cdef unordered_map[uint64_t, float].iterator offer
    cdef int32_t phrase = place.phrase, heat = rules.spots[place.spot].heat
    cdef float loan = rules.heats[heat].loan
    while heat and phrase:
        offer = rules.loans.find(pair(phrase, place.spot))
        if offer != rules.loans.end():
            loan = max(loan, dereference(offer).second)
        phrase = rules.phrases[phrase].shorter
    return loan

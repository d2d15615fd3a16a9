"""The decoder's interface, and what it promises with pruning on."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from ctc_enumeration import EXACT, random_log_probs, spoken

from ctcasr import BeamDecoder, InputError, forward_backward
from ctcasr.decoding.vocabulary import Vocabulary

THRESHOLDS = {"beam_threshold": 15, "token_threshold": 10}  # so that only the beam is narrow


def test_a_language_model_mends_a_misheard_word(letters, english):
    log_probs = spoken(letters, [*"the cat s", {"e": 0, "a": 1}, *"t on the mat"])
    assert BeamDecoder(letters, blank=-1).decode(log_probs)[0].text == "the cat set on the mat"
    [best] = BeamDecoder(letters, blank=-1, lm=english).decode(log_probs)
    assert best.text == "the cat sat on the mat"
    assert best.lm_score == pytest.approx(math.log(10) * english.log10_prob(best.text), abs=1e-5)
    assert best.score == pytest.approx(best.acoustic_score + 0.5 * best.lm_score + 6)
    assert best.spans == Vocabulary(letters, blank=-1).word_spans(best.units)


def test_unknown_words_are_kept_and_not_glued_together(letters, english):
    log_probs = spoken(letters, [*"call zed", {" ": 0, "<blank>": 3}, *"quux"])
    assert BeamDecoder(letters, blank=-1, lm=english).decode(log_probs)[0].text == "call zed quux"


def test_look_ahead_finds_a_word_whose_start_is_misheard(letters, english):
    # A beam of one must choose at the first letter, long before the word is scored.
    log_probs = spoken(letters, [{"l": 0, "t": 0.2}, *"he cat"])
    decoder = BeamDecoder(letters, blank=-1, lm=english, beam_size=1)
    assert decoder.decode(log_probs)[0].text == "the cat"


def test_old_doubts_do_not_crowd_a_narrow_beam(letters, random_lm):
    # After twelve near ties there are 4,096 histories, all better than any that says "z" for "x".
    lm = random_lm(["cat", "cot", "on", "mat", "zebra"])
    said = ["c", {"a": 0, "o": 0}, *"t on mat "] * 12 + [{"x": 0, "z": 4}, *"ebra"]
    weights = {"lm_weight": 0.01, "unknown_penalty": 90}
    decoder = BeamDecoder(letters, blank=-1, lm=lm, beam_size=8, **weights, **THRESHOLDS)
    assert decoder.decode(spoken(letters, said))[0].words[-1] == "zebra"


def test_the_n_best_list_outgrows_the_beam(letters, english):
    said = [*"the ", {"c": 0, "m": 1}, *"at sat on the ", {"d": 0, "l": 2.5}, *"og at home "] * 2
    log_probs = spoken(letters, said, margin=40)
    narrow = BeamDecoder(letters, blank=-1, lm=english, beam_size=4, **THRESHOLDS)
    found = narrow.decode(log_probs, nbest=16)
    unpruned = EXACT | {"token_threshold": 10, "beam_size": 5000}
    expected = BeamDecoder(letters, blank=-1, lm=english, **unpruned).decode(log_probs, nbest=16)
    assert {each.text: each.score for each in found} == pytest.approx(
        {each.text: each.score for each in expected}
    )
    for each in found:
        exact = forward_backward(log_probs, each.units, blank=-1).log_likelihood
        assert each.acoustic_score == pytest.approx(exact, abs=1e-4)
        assert each.lm_score == pytest.approx(
            math.log(10) * english.log10_prob(each.text), abs=1e-4
        )


@pytest.mark.parametrize("seed", range(4))
def test_pruned_hypotheses_are_distinct_ordered_and_add_up(random_lm, seed):
    lm, log_probs = random_lm(["a", "ab", "bab", "bb"]), random_log_probs(seed, 1500, 4, spread=2.5)
    decoder = BeamDecoder("ab _", blank=-1, lm=lm, unknown_penalty=0, beam_size=30)
    found = decoder.decode(log_probs, nbest=25)
    assert len({tuple(each.units) for each in found}) == 25
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert found[:1] == decoder.decode(log_probs)
    exact = forward_backward(log_probs, found[0].units, blank=-1).log_likelihood
    assert found[0].acoustic_score <= exact
    for each in found:
        in_nats = math.log(10) * lm.log10_prob(each.words)
        assert each.lm_score == pytest.approx(in_nats, rel=1e-5)
        assert each.score == pytest.approx(
            each.acoustic_score + each.lm_score / 2 + len(each.words)
        )


def test_precision_layout_and_container_do_not_matter(letters):
    torch = pytest.importorskip("torch")
    single = random_log_probs(0, 30, len(letters)).astype(np.float16).astype(np.float32)
    single.flags.writeable = False
    decoder = BeamDecoder(letters, blank=-1)
    for form in (
        single.astype(np.float16), single.astype(np.float64), single.astype(">f4"), single.tolist(),
        np.asfortranarray(single), np.repeat(single, 2, axis=0)[::2],
        torch.tensor(single, requires_grad=True),
    ):  # fmt: skip
        assert decoder.decode(form, nbest=3) == decoder.decode(single, nbest=3)


def test_no_frames_give_the_empty_hypothesis(letters, english):
    [only] = BeamDecoder(letters, blank=-1, lm=english).decode(np.empty((0, 28)), nbest=3)
    assert (only.text, only.units, only.acoustic_score) == ("", [], 0)
    assert only.lm_score == pytest.approx(math.log(10) * english.log10_prob(""))


def test_certain_and_impossible_units():
    log_probs = np.where(np.eye(3)[[0, 2, 0, 1, 1]], 0, -np.inf)
    [only] = BeamDecoder("ab_", blank=-1, **EXACT).decode(log_probs, nbest=9)
    assert (only.units, only.score) == ([0, 0, 1], 0)


def test_ties_do_not_overfill_the_beam():
    decoder = BeamDecoder("abcdefg_", blank=-1, beam_size=5)
    assert len(decoder.decode(np.full((9, 8), -math.log(8)), nbest=99)) == 5


@pytest.mark.parametrize("threads", [None, 1, 4])
def test_a_batch_equals_its_utterances(letters, english, threads):
    decoder = BeamDecoder(letters, blank=-1, lm=english, hotwords=["zed"])
    batch = [random_log_probs(seed, 17 * seed % 60, 28, spread=3) for seed in range(20)]
    expected = [decoder.decode(each, nbest=3) for each in batch]
    assert decoder.decode_batch(batch, nbest=3, threads=threads) == expected
    assert decoder.decode_batch([], threads=threads) == []


def test_a_batch_names_its_bad_utterance():
    good = random_log_probs(0, 5, 3)
    with pytest.raises(InputError, match=r"utterance 2 of the batch: .*NaN"):
        BeamDecoder("ab_", blank=-1).decode_batch([good, good, good * np.nan, good])


def test_reweighting_and_pickling_equal_building_anew(letters, english):
    weights = {"lm_weight": 1.1, "word_bonus": -2, "unknown_penalty": 3}
    log_probs = random_log_probs(0, 50, 28, spread=3)
    first = BeamDecoder(letters, blank=-1, lm=english, hotwords=["zed"])
    before = first.decode(log_probs, 3)
    anew = BeamDecoder(letters, blank=-1, lm=english, hotwords=["zed"], **weights)
    assert first._reweighted(**weights).decode(log_probs, 3) == anew.decode(log_probs, 3) != before
    assert pickle.loads(pickle.dumps(first)).decode(log_probs, 3) == before


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("units", [3, 32, 77])
def test_nan_is_found_in_every_column(units, dtype):
    decoder = BeamDecoder(map(str, range(units)), blank=0)
    for unit in range(units):
        log_probs = random_log_probs(0, 3, units).astype(dtype)
        log_probs[2, unit] = np.nan
        with pytest.raises(InputError, match="NaN in frame 2"):
            decoder.decode(log_probs)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.exp, "looks like probabilities"),
        (lambda x: x + 5, "log_softmax"),
        (lambda x: x + np.inf, r"\+inf in frame 0"),
        (lambda x: x - np.inf, "no unit any probability"),
        (lambda x: x[:, :3], "3 columns, but there are 4 tokens"),
        (lambda x: x.T, "transpose"),
        (lambda x: x[None], "one utterance"),
        (lambda x: x.astype(str), "real numbers"),
    ],
)
def test_bad_log_probs(spoil, message):
    with pytest.raises(InputError, match=message):
        BeamDecoder("ab _", blank=-1).decode(spoil(random_log_probs(0, 6, 4)))


@pytest.mark.parametrize(
    ("frame", "message"), [([1.0, 0, 0], "looks like probabilities"), ([5.0, -3, -4], "has 5,")]
)
def test_a_blank_penalty_hides_no_fault(frame, message):
    with pytest.raises(InputError, match=message):
        BeamDecoder("_ab", blank=0, blank_penalty=10).decode(np.array([frame]))


@pytest.mark.parametrize(("units", "blank"), [(4, 0), (77, 40), (77, 76), (700, 0)])
def test_a_narrow_beam_prunes_as_if_the_blank_penalty_were_in_the_input(units, blank):
    log_probs = random_log_probs(0, 40, units)
    log_probs[::2] -= 3
    log_probs[::2, blank] = -0.1
    lowered = log_probs.copy()
    lowered[:, blank] -= 2.5
    tokens, narrow = [*map(str, range(units))], {"beam_size": 8, "token_threshold": 2.5}
    expected = BeamDecoder(tokens, blank=blank, **narrow).decode(lowered, nbest=8)
    decoder = BeamDecoder(tokens, blank=blank, blank_penalty=2.5, **narrow)
    assert decoder.decode(log_probs, nbest=8) == expected


def test_probabilities_are_caught_however_flat():
    with pytest.raises(InputError, match="looks like probabilities"):
        BeamDecoder(map(str, range(5000)), blank=0).decode(np.full((2, 5000), 1 / 5000))


@pytest.mark.parametrize(
    "setting",
    [
        {"beam_size": 0}, {"beam_size": 2.5}, {"beam_size": 10**12}, {"beam_threshold": -10},
        {"token_threshold": math.nan}, {"lm_weight": -1}, {"word_bonus": math.inf},
        {"unknown_penalty": "high"}, {"blank_penalty": -1},
    ],
)  # fmt: skip
def test_bad_settings(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))}="):
        BeamDecoder("ab_", blank=-1, **setting)


def test_bad_nbest():
    with pytest.raises(InputError, match="nbest=0"):
        BeamDecoder("ab_", blank=-1).decode(np.empty((0, 3)), nbest=0)


def test_decoding_never_imports_torch():
    code = (
        "import sys, ctcasr; ctcasr.BeamDecoder('a_', blank=1).decode([[-1, -0.5]]);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(8))
def test_frames_with_one_likely_unit_lose_nothing(letters, english, dtype, seed):
    """Runs of sure frames, which take the search's short cut, between doubtful ones."""
    rng, blank = np.random.default_rng(seed), len(letters) - 1
    path = []
    for letter in "the cat sat on the mat all zed":
        path += [letters.index(letter)] * rng.integers(1, 4) + [blank] * rng.integers(0, 3)
    logits = rng.normal(size=(len(path), len(letters)))
    logits[np.arange(len(path)), path] += 40
    logits[rng.choice(len(path), 4), rng.choice(len(letters), 4)] = 39
    log_probs = (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(dtype)
    [best] = BeamDecoder(letters, blank=-1, lm=english).decode(log_probs)
    wide = BeamDecoder(letters, blank=-1, lm=english, **EXACT | {"beam_size": 200})
    assert best.units == wide.decode(log_probs)[0].units
    summed = torch.nn.functional.ctc_loss(
        torch.tensor(log_probs, dtype=torch.float64),
        torch.tensor(best.units),
        [len(path)],
        [len(best.units)],
        blank,
        "sum",
    )
    assert best.acoustic_score == pytest.approx(-summed.item(), abs=1e-4)


def test_thresholds_follow_the_beam_unless_they_are_given(letters, english):
    """The word is misheard by 5 nats, which the language model can make up for."""
    log_probs = spoken(letters, [*"the cat s", {"e": 0, "a": 5}, *"t on the mat"])

    def third_word(**settings):
        return BeamDecoder(letters, blank=-1, lm=english, **settings).decode(log_probs)[0].words[2]

    assert third_word() == third_word(beam_size=4, lm_weight=3) == "sat"
    assert third_word(beam_size=4) == third_word(token_threshold=4) == "set"
    assert third_word(beam_size=4, **THRESHOLDS) == "sat"


def test_a_low_word_bonus_does_not_run_words_together(letters, english):
    log_probs = spoken(letters, [*"on", {" ": 0, "<blank>": 0}, *"the", *" mat"])
    text = BeamDecoder(letters, blank=-1, lm=english, word_bonus=-8).decode(log_probs)[0].text
    fixed = BeamDecoder(letters, blank=-1, lm=english, word_bonus=-8, unknown_penalty=1)
    assert (text, fixed.decode(log_probs)[0].text) == ("on the mat", "onthe mat")

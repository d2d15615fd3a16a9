from itertools import product
from math import comb

import numpy as np
import pytest

from ctcasr.evaluation import weight_search
from ctcasr.evaluation.weight_search import p_value_of_best, search_weights


def test_the_search_finds_a_planted_minimum_and_keeps_fixed_weights():
    planted = {
        "lm_weight": 1.35,
        "word_bonus": -4.25,
        "unknown_penalty": 3.5,
        "blank_penalty": 1.75,
    }

    def distance(weights):
        return sum((weights[name] - x) ** 2 for name, x in planted.items())

    assert search_weights(distance, {}) == pytest.approx(planted)
    assert search_weights(distance, {"word_bonus": 9}) == pytest.approx(planted | {"word_bonus": 9})


@pytest.mark.parametrize("copies", [1, 30])
def test_one_trial_however_often_repeated_gets_the_sign_test(copies):
    gains = [1] * 9 + [-1] * 3 + [0] * 50
    exact = 2 * sum(comb(12, wins) for wins in range(9, 13)) / 2**12
    assert p_value_of_best([gains] * copies, 0) == pytest.approx(exact, abs=0.01)


def test_unrelated_trials_each_have_their_chance():
    """Each of ten mends five utterances of its own, and luck makes five agree once in 16."""
    gains = np.kron(np.eye(10), np.ones(5))
    assert p_value_of_best(gains, 0) == pytest.approx(1 - (15 / 16) ** 10, abs=0.015)


def test_it_agrees_with_every_swap_enumerated():
    gains = np.random.default_rng(0).integers(-2, 4, (6, 10))
    best = gains.sum(axis=1).argmax()

    def statistics(signs):
        return (gains * signs).sum(axis=1) / np.sqrt((gains**2).sum(axis=1))

    swaps = product([1, -1], repeat=10)
    exact = np.mean([abs(statistics(x)).max() >= statistics(1)[best] for x in map(np.array, swaps)])
    assert p_value_of_best(gains, best) == pytest.approx(exact, abs=0.01)


def test_a_search_among_useless_weights_passes_at_most_one_time_in_twenty(monkeypatch):
    """Each utterance changes beyond a plane of its own, for better or worse as a coin falls."""
    monkeypatch.setattr(weight_search, "_DRAWS", 300)
    rng = np.random.default_rng(1)

    def p_values():
        slopes, offsets = rng.normal(size=(60, 4)) * [2, 0.5, 0.5, 0.7], rng.normal(size=60)
        coins, gains = rng.choice([-1, 1], 60), {}

        def errors(weights):
            point = (*weights.values(),)
            gains[point] = coins * (slopes @ np.subtract(point, [0.5, 1, 1, 0]) > offsets)
            return -gains[point].sum()

        best = (*search_weights(errors, {}).values(),)
        allowing = p_value_of_best([*gains.values()], [*gains].index(best))
        return allowing, p_value_of_best([gains[best]], 0)

    allowing, ignoring = (np.array([p_values() for _ in range(300)]) <= 0.05).mean(axis=0)
    assert allowing <= 0.05 + 2 * (0.05 * 0.95 / 300) ** 0.5
    assert ignoring > 0.15


def test_no_difference_or_a_loss_is_no_evidence():
    assert p_value_of_best(-np.ones((3, 40)), 0) == 1
    assert p_value_of_best(np.zeros((3, 40)), 0) == 1

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from facesweep.learning.adaboost import AdaBoost, say
from facesweep.learning.binning import bin_into, choose_edges
from facesweep.learning.fern_search import find_tests
from facesweep.learning.forest import RandomForest
from facesweep.learning.svm import fit_svms
from facesweep.simd import padded_copy


def test_one_round_follows_the_textbook():
    values, labels = np.arange(8)[:, None] * 10, np.array([0, 0, 0, 1, 1, 1, 0, 1])
    model = AdaBoost(rounds=1).fit(values, labels)
    alpha = 0.5 * np.log(7)
    assert say(1 / 8) == pytest.approx(alpha)
    assert model.trees[0].thresholds.tolist() == [25] and model.trees[0].leaves == pytest.approx([-alpha, alpha])
    assert model.weights == pytest.approx([1 / 14] * 6 + [1 / 2, 1 / 14])


IMPURITIES = {
    "error": lambda no, yes: min(no, yes),
    "gini": lambda no, yes: (no + yes) * (1 - (no / (no + yes)) ** 2 - (yes / (no + yes)) ** 2),
    "exponential": lambda no, yes: np.sqrt(no * yes),
}


@pytest.mark.parametrize("criterion", IMPURITIES)
def test_a_stump_is_the_best_of_all(random, criterion):
    for _ in range(10):
        values, labels, weights = random.integers(0, 30, (90, 7)), random.random(90) < 0.4, random.random(90)

        def cost(feature, threshold, values=values, labels=labels, weights=weights):
            sides = values[:, feature] < threshold, values[:, feature] >= threshold
            return sum(IMPURITIES[criterion](weights[s & ~labels].sum(), weights[s & labels].sum()) for s in sides)

        best = min(cost(feature, threshold) for feature in range(7) for threshold in np.unique(values[:, feature])[1:])
        tree = AdaBoost(1, criterion=criterion).fit(values, labels, weights).trees[0]
        assert cost(tree.features[0], tree.thresholds[0]) == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("real", [False, True])
def test_boosted_trees_learn_what_stumps_cannot(random, real):
    values = random.uniform(-1, 1, (2000, 4))
    labels = (values[:, 0] > 0.2) ^ (values[:, 1] > -0.3)

    def accuracy(depth):
        model = AdaBoost(20, depth, "gini", real).fit(values[:1000], labels[:1000])
        return (model.predict(values[1000:]) == labels[1000:]).mean()

    assert accuracy(2) > 0.97 and accuracy(1) < 0.8


def test_bins_count_the_edges_passed(random):
    values = random.normal(size=(5, 1003)).astype(np.float32)
    edges, binned = choose_edges(values), np.empty(values.shape, np.uint8)
    bin_into(binned, 0, values, edges)
    assert np.array_equal(binned, (values[:, :, None] >= edges[:, None]).sum(2))
    assert np.bincount(binned[0]).max() < 20


def test_a_forests_trees_vote_on_raw_values(random):
    values = random.normal(size=(6, 1500)).astype(np.float32)
    labels, edges, binned = values[2] + values[4] > 0, choose_edges(values), np.empty(values.shape, np.uint8)
    bin_into(binned, 0, values, edges)
    votes = sum(tree(values) for tree in RandomForest(20, 5).fit_binned(binned, edges, labels, np.ones(1500)).trees)
    assert np.abs(votes).max() <= 1 + 1e-9 and ((votes > 0) == labels).mean() > 0.92


def test_the_svm_agrees_with_scikit_learn(random):
    objects, background = (random.normal(shift, 1, (200, 5)).astype(np.float32) for shift in (0.5, -0.5))
    ours = fit_svms(objects, np.zeros(200, int), background, np.zeros((6, 1)), penalty=0.1)[:, 0]
    theirs = LinearSVC(C=1 / (0.1 * 200), intercept_scaling=100).fit(np.r_[objects, background], np.arange(400) < 200)
    assert np.allclose(ours, np.r_[theirs.coef_[0], theirs.intercept_], atol=0.01)


def test_the_fern_search_finds_a_planted_test(random):
    rows = random.integers(0, 100, (6, 2048), np.uint8)
    rows[4] = rows[1] + np.repeat([0, 9], 1024) + random.integers(0, 5, 2048)

    def propose(count, near):
        return np.column_stack([random.integers(6, size=(count, 2)), random.integers(-9, 10, count)])

    ((a, b, threshold),) = find_tests(padded_copy(rows), 1024, 1, propose, threads=2)
    assert len(set(np.not_equal(rows[a].astype(int) - rows[b] > threshold, np.arange(2048) < 1024))) == 1

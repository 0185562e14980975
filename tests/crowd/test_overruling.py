import numpy as np
import pytest
from scipy.special import softmax

from softlabel.crowd import overruling
from softlabel.crowd.crowd_model import of_votes_alone
from softlabel.crowd.hard_items import with_hard_items
from softlabel.crowd.one_coin import one_coin
from softlabel.crowd.panel import Panel
from softlabel.crowd.pooled import pooled
from softlabel.targets import degree_of


def crowd_with_hard_items(rng, n_items=800, n_people=40, each=6, n_labels=2):
    """Items show their label faintly or plainly, to people who are more or less sharp and lean."""
    truth, item = rng.integers(n_labels, size=n_items), np.repeat(np.arange(n_items), each)
    who = rng.random((n_items, n_people)).argsort(axis=1)[:, :each].ravel()
    looks = np.eye(n_labels)[truth] * rng.choice([0.3, 2.0], (n_items, 1))
    scores = looks[item] * rng.uniform(0.5, 4, (n_people, 1))[who]
    scores += rng.normal(0, 1, (n_people, n_labels))[who]
    label = rng.multinomial(1, softmax(scores, axis=1)).argmax(axis=1)
    return Panel.of(item, who, label, n_items, n_labels), truth


def test_the_model_of_hard_items_knows_which_labels_to_doubt():
    losses, excesses = [], []
    for seed in range(4):
        panel, truth = crowd_with_hard_items(np.random.default_rng(seed))
        start = pooled(panel, one_coin(panel).probabilities()).probabilities()
        found = with_hard_items(panel, start).probabilities()
        losses.append([-np.log(degree_of(one, truth)).mean() for one in (found, start)])
        excesses.append(found.max(axis=1).mean() - np.mean(found.argmax(axis=1) == truth))
    ours, theirs = np.mean(losses, axis=0)
    assert ours < 0.9 * theirs
    assert abs(np.mean(excesses)) < 0.04


def test_many_labels_with_few_items_are_not_learned_by_heart(simulate):
    votes = simulate(np.linspace(0.2, 0.8, 30), items=500, each=5, labels=20)
    panel = Panel.of(votes.item, votes.worker, votes.label, 500, 20)
    start = one_coin(panel).probabilities()
    found = with_hard_items(panel, start).probabilities()
    assert votes.accuracy(found) > votes.accuracy(start) - 0.015


def test_a_team_of_strangers_does_not_upset_the_fit():
    # Of a hundred people, nearly all have no vote to learn their sharpness from.
    item, who = np.arange(10) // 2, np.arange(10) * 11
    panel = Panel.of(item, who, item % 4, 5, 4)
    with np.errstate(all="raise", under="ignore"):
        found = with_hard_items(panel, one_coin(panel).probabilities()).probabilities()
    assert list(found.argmax(axis=1)) == [0, 1, 2, 3, 0]


@pytest.mark.parametrize(
    ("accuracies", "weight"), [([0.75] * 8, 0.3), ([0.95] * 3 + [0.35] * 5, 0.05)]
)
def test_the_majority_counts_for_less_once_further_votes_side_against_it(
    simulate, accuracies, weight
):
    votes = simulate(accuracies, items=1000, each=6)
    crowd = of_votes_alone(Panel.of(votes.item, votes.worker, votes.label, 1000, 3))
    entries, majority = np.arange(6000), overruling._plain_majority(crowd.skills, None)
    foreseen = crowd.labels_without_own(entries)
    assert overruling._weight_of(majority, crowd.skills, entries, foreseen) == pytest.approx(weight)

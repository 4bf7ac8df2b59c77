"""Sound columns that look like mistakes, such as a far level, prices or a tail that turns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import robustsel as rs
from robustsel.outliers.settings import SETTINGS

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
SEEDS, ROWS = range(8), 400
FAR = np.arange(ROWS) < 36
LEVELS = {
    "loan terms": lambda rng: np.where(FAR, 360, rng.choice([12, 24, 36, 60], ROWS)),
    "doses": lambda rng: np.where(FAR, 1_000, rng.choice([1, 10, 100], ROWS)),
    "a capped income": lambda rng: np.where(FAR, 400, rng.uniform(20, 100, ROWS).round(1)),
    "no hours": lambda rng: np.where(FAR, 0, rng.normal(40, 2, ROWS).round()),
    "below the others": lambda rng: np.where(FAR, 5, rng.choice([180, 190, 200], ROWS)),
}
RESPONSES = {
    "gaussian": lambda rng, eta: eta + rng.normal(size=ROWS),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta / 2)),
    "binomial": lambda rng, eta: 1.0 * (rng.random(ROWS) < expit(eta)),
}


def table(rng, x, effect, family="gaussian", size=0.7):
    z = rng.normal(size=ROWS)
    eta = size * (effect - effect.mean()) / effect.std() + z
    return pd.DataFrame({"x": x, "z": z, "y": RESPONSES[family](rng, eta)})


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize("curve", [np.positive, np.sqrt])
@pytest.mark.parametrize("kind", LEVELS)
def test_a_far_level_with_an_effect_is_kept(kind, curve, family):
    kept = 0
    for seed in SEEDS[:4]:
        x = LEVELS[kind](rng := np.random.default_rng(seed))
        result = rs.fit("y ~ .", table(rng, x, curve(x), family), family=family)
        kept += np.sum(result.outliers < FAR.sum()) <= 3 and "x" in result.selected
    assert kept >= 3


def test_a_saved_model_accepts_that_level_but_no_value_far_beyond_it(tmp_path):
    x = LEVELS["loan terms"](rng := np.random.default_rng(0))
    data = table(rng, x, x)
    rs.fit("y ~ .", data).save(tmp_path / "model.npz")
    model = rs.load(tmp_path / "model.npz")
    assert model.check(data[FAR]).flagged.sum() <= 1
    assert model.check(data[FAR].assign(x=36_000)).flagged.all()


@pytest.mark.parametrize("value, shift", [(640.5, 0), (640.5, -1), (999, 0), (999, 1.5)])
def test_a_shared_value_is_wrong_if_it_breaks_the_trend_or_is_a_usual_code(value, shift):
    found = 0
    for seed in SEEDS:
        x = (rng := np.random.default_rng(seed)).choice([12, 24, 36, 60], ROWS)
        data = table(rng, np.where(FAR, value, x), x)
        found += np.sum(rs.fit("y ~ .", data.assign(y=data.y + shift * FAR)).outliers < 36) >= 30
    assert found >= len(SEEDS) - 1


@pytest.mark.parametrize("prices", [[199, 299, 399, 499, 999], [19.99, 29.99, 39.99, 49.99, 99.99]])
def test_nines_among_prices_are_a_price_unless_they_are_far_dearer(prices):
    x = (rng := np.random.default_rng(0)).choice(prices, ROWS, p=[0.3, 0.3, 0.2, 0.12, 0.08])
    data = table(rng, x, x)
    assert not len(rs.audit(data[["x", "z"]]).cells.query("column == 'x'"))
    data.loc[:4, "x"] = 99_999
    cells = rs.fit("y ~ .", data).cells.query("column == 'x'")
    assert sorted(cells.row) == [0, 1, 2, 3, 4] and set(cells.cause) == {"code"}


@pytest.mark.parametrize("share", [0.1, 0.15])
def test_losses_among_gains_are_no_wrong_signs_however_many_zeros_there_are(share):
    for seed in SEEDS:
        x = (rng := np.random.default_rng(seed)).normal(size=ROWS) * (rng.random(ROWS) < share)
        result = rs.fit("y ~ .", table(rng, x, x))
        assert len(result.outliers) <= 2 and len(result.cells) <= 3


def test_wrong_cells_in_a_rare_amount_do_not_vouch_for_each_other():
    slopes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1_000, 3)) * (rng.random((1_000, 3)) < 0.1)
        y = 2 * X[:, 0] + rng.normal(size=1_000)
        X[:20, 0] = rng.normal(8, 0.5, 20)
        slopes.append(rs.AWLasso(y, X).fit().params["x1"])
    assert np.sum(np.abs(np.subtract(slopes, 2)) < 0.4) >= 19


def test_tiny_probabilities_are_no_slipped_decimals():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"p": rng.beta(0.2, 1, 600), "z": rng.normal(size=600)})
        assert len(rs.audit(data).cells) <= 3


def tables_with_a_rejected_tail():
    count = 0
    for seed in range(20):
        x = (rng := np.random.default_rng(seed)).lognormal(0, 1.2, ROWS)
        data = table(rng, x, x * np.exp(-x / 2), size=2.5)
        count += len(rs.fit("y ~ .", data).outliers) > 0.05 * ROWS
    return count


def test_a_long_tail_stays_where_the_effect_turns(monkeypatch):
    assert tables_with_a_rejected_tail() <= 2
    monkeypatch.setattr(SETTINGS, "turn_score", 1e9)
    assert tables_with_a_rejected_tail() >= 5

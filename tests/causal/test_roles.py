import numpy as np
import pandas as pd
import pytest
from networks import among_proxies, with_effects

import robustsel as rs
from robustsel.causal import roles, search

TRUTH = dict.fromkeys("abc", "cause") | dict.fromkeys("ef", "effect")


def test_roles_with_their_evidence_and_arrows():
    found = rs.select("y ~ .", with_effects(800, 0))
    assert found.roles.to_dict() == TRUTH and "s" in found.dropped.index
    assert "p before" in str(found.summary()) and "regrow" in str(found.summary())
    arrows = [(a.xyann[0], a.xy[0]) for a in found.plot().texts if getattr(a, "arrowprops", None)]
    assert [tail > head for tail, head in arrows[:5]] == [True, True, True, False, False]


def test_causes_with_a_common_cause(monkeypatch):
    data = with_effects(1_000, 0, common=True)[["a", "b", "c", "e", "y"]]
    assert list(rs.select("y ~ .", data).roles) == ["undecided", "cause", "cause", "effect"]
    monkeypatch.setattr(roles, "COMMON_CAUSES", 0)
    assert set(rs.select("y ~ .", data).roles) == {"undecided"}


@pytest.mark.parametrize("method", ["causal", "mrmr"])
def test_a_chain_is_undecided(method):
    found = rs.select("y ~ a + e", with_effects(500, 0), method)
    assert list(found.roles) == ["undecided"] * len(found.selected) and len(found.selected)


def test_many_causes_among_proxies(monkeypatch):
    data, causes = among_proxies(900, 1, causes=8)
    found = rs.select("y ~ .", data)
    assert set(found.selected) == causes and set(found.roles) == {"cause"}
    monkeypatch.setattr(roles, "RETRIES", 0)
    assert "undecided" in set(rs.select("y ~ .", data[[*causes, "y"]]).roles)


def test_a_cause_that_another_hides_is_taken_back(monkeypatch):
    a, c, e, noise = np.random.default_rng(0).normal(size=(4, 400))
    data = pd.DataFrame({"a": a, "b": a + e, "c": c, "y": e + c + noise / 2})
    assert rs.select("y ~ .", data).selected == ["a", "b", "c"]
    assert rs.select("y ~ .", data, search="paper").selected == ["b", "c"]
    monkeypatch.setattr(search, "REGROWTHS", 0)
    assert rs.select("y ~ .", data).selected == ["b", "c"]


def test_an_effect_is_known_by_its_other_cause():
    a, y, noise = np.random.default_rng(0).normal(size=(3, 400))
    found = rs.select("y ~ .", pd.DataFrame({"a": a, "b": a + y + noise / 2, "y": y}))
    assert dict(found.roles) == {"b": "effect"}


def test_concrete_keeps_its_known_causes(r_data):
    found = rs.select("compressive_strength ~ .", r_data("modeldata", "concrete"))
    assert {"cement", "water", "blast_furnace_slag", "age"} <= set(found.selected)


def test_the_causes_alone_survive_a_change_in_the_effects(tmp_path):
    train, changed = with_effects(600, 0), with_effects(500, 1, sign=-1)
    every, causes = (
        rs.fit("y ~ .", train, "causal", use_effects=use, cv=2) for use in (True, False)
    )
    errors = [np.std(result.predict(changed) - changed.y) for result in (every, causes)]
    assert causes.selected == ["a", "b", "c"] and errors[1] < 0.6 < 1 < errors[0]
    causes.save(tmp_path / "model")
    assert rs.load(tmp_path / "model").selection.roles.equals(causes.selection.roles)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"search": "regrow", "max_sets": 3}, "search='paper'"),
        ({"search": "grow"}, "Unknown search"),
        ({"search": "paper", "selector": "blanket"}, "not an option"),
        ({"use_effects": False, "selector": "mrmr"}, "needs roles"),
    ],
)
def test_refusals(table, options, words):
    with pytest.raises(rs.InputError, match=words):
        rs.fit("y ~ .", table, "causal", **options)

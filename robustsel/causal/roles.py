"""Causes told from effects, by what holding the response fixed does to a pair of its neighbours.

Two causes are independent until it is fixed. A cause and an effect are dependent until it is.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from .cache import RESPONSE, CITestCache

INDEPENDENT, DEPENDENT = 0.1, 0.001  # p-values. Those between them decide nothing
CONFIRMED = 0.01  # the least p-value of an effect against its cause, given the other causes too
OVERWHELMING = 1e-10
POOLED = 2.0  # in normal deviates: how far fixing the response must lower a pooled dependence
RETRIES = 3  # the causes that an undecided term is set against, given the other causes
COMMON_CAUSES = 5  # the terms that are tried as one, where no pair is independent
_FEW, _MOST = 10, 30  # the strongest kept terms that are paired given one, and at all


@dataclass(frozen=True)
class Role:
    """With its evidence: the p-values against `other`, without and with the response fixed."""

    variable: int
    role: str
    other: int
    given: list[int]
    before: float
    after: float


def find_roles(test: CITestCache, kept: list[int]) -> list[Role]:
    """Those that the data decides. `kept` has the strongest first."""
    kept = kept[:_MOST]
    causes = _causes(test, kept, [])
    # Causes that all depend on each other may be independent given the one that they descend from.
    for common in kept[:COMMON_CAUSES]:
        causes = causes or _causes(test, [x for x in kept[:_FEW] if x != common], [common])
    effects = {}
    for x in kept:
        votes = (_against(test, x, cause, [], "effect") for cause in causes if cause != x)
        if found := [vote for vote in votes if vote]:
            # Two related causes can cancel by chance, but not also given the other causes.
            best = min(found, key=lambda vote: vote.before)
            rest = [cause for cause in causes if cause not in (x, best.other)]
            if test(x, [*rest, RESPONSE], best.other).pvalue > CONFIRMED:
                effects[x] = best
    conflicts = causes.keys() & effects.keys()
    roles = {x: found for x, found in (causes | effects).items() if x not in conflicts}

    for x in kept:
        if x in roles or x in conflicts:
            continue
        known = [c for c in kept if c in roles and roles[c].role == "cause"]
        undecided = [other for other in kept if other not in roles and other != x]
        trials = [(cause, known) for cause in known[:RETRIES]]
        if undecided:
            trials += [(cause, known + undecided) for cause in known[:RETRIES]]
        votes = (_against(test, x, c, [g for g in given if g != c]) for c, given in trials)
        vote = next(filter(None, votes), None)
        if vote := vote or _against_all(test, x, known) or _common_effect(test, x, kept):
            roles[x] = vote
    return list(roles.values())


def _causes(test: CITestCache, among: list[int], given: list[int]) -> dict[int, Role]:
    """Both of each pair that is independent until the response is fixed."""
    votes = (_against(test, a, b, given, "cause") for a, b in combinations(among, 2))
    causes: dict[int, Role] = {}
    for found in sorted(filter(None, votes), key=lambda found: found.after):
        causes.setdefault(found.variable, found)
        causes.setdefault(found.other, replace(found, variable=found.other, other=found.variable))
    return causes


def _against_all(test: CITestCache, x: int, causes: list[int]) -> Role | None:
    """An effect of many causes, or of curved ones, depends only faintly on each. So pool them."""
    pairs = {c: (test(x, [], c), test(x, [RESPONSE], c)) for c in causes[:_FEW]}
    # A cause that also acts on x directly stays dependent, and says nothing either way.
    pairs = {c: pair for c, pair in pairs.items() if max(o.pvalue for o in pair) > DEPENDENT}
    if not pairs:
        return None
    deviates = np.clip([[o.evidence for o in pair] for pair in pairs.values()], -2, 8)
    before, after = deviates.sum(axis=0) / len(pairs) ** 0.5
    if before < POOLED or before - after < POOLED or ndtr(-after) < CONFIRMED:
        return None
    clearest = min(pairs, key=lambda c: pairs[c][0].pvalue)
    return Role(x, "effect", clearest, [], *(o.pvalue for o in pairs[clearest]))


def _common_effect(test: CITestCache, x: int, kept: list[int]) -> Role | None:
    """A term that is independent of the response until x is fixed shares x with it as an effect."""
    for other in kept:
        if other == x or (before := test(other).pvalue) < INDEPENDENT:
            continue
        if (
            test(x, [], other).pvalue < OVERWHELMING
            and (after := test(other, [x]).pvalue) < DEPENDENT
        ):
            return Role(x, "effect", other, [], before, after)
    return None


def _against(
    test: CITestCache, x: int, other: int, given: list[int], only: str | None = None
) -> Role | None:
    """The role of `x` if `other` is a cause, provided that it is the `only` one asked about."""
    before = test(x, given, other).pvalue
    role = "cause" if before > INDEPENDENT else "effect" if before < DEPENDENT else None
    if not role or only not in (None, role):
        return None
    after = test(x, [*given, RESPONSE], other).pvalue
    flips = after < DEPENDENT if role == "cause" else after > INDEPENDENT
    # One independence in ten has a p-value below 0.1, which says little after so steep a fall.
    flips |= role == "effect" and before < OVERWHELMING and after > CONFIRMED
    return Role(x, role, other, given, before, after) if flips else None

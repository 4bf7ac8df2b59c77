"""Selection of the variables that no set of others separates from the response."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice

from ..core.parallel import Progress
from .cache import CITestCache
from .roles import Role, find_roles

REGROWTHS = 3
_ONE_AT_A_TIME = 12


@dataclass(frozen=True)
class Separation:
    variable: int
    given: list[int]
    pvalue: float


@dataclass(frozen=True)
class Neighbours:
    kept: list[int]
    dropped: list[Separation]
    over_budget: list[int]  # kept, though some sets were not tried
    roles: list[Role] = field(default_factory=list)


def _screen(
    test: CITestCache, alpha: float, progress: Progress
) -> tuple[list[int], list[Separation]]:
    """The variables that depend on the response, strongest first, and the rest."""
    outcomes = [test(x) for x in progress(range(test.count), "screen")]
    order = sorted(range(len(outcomes)), key=lambda x: -round(outcomes[x].evidence, 3))
    dropped = [Separation(x, [], outcomes[x].pvalue) for x in order if outcomes[x].pvalue > alpha]
    return [x for x in order if outcomes[x].pvalue <= alpha], dropped


def _subsets(pool: list[int]) -> Iterator[tuple[int, ...]]:
    """The whole pool comes early: a proxy of many parents needs them all, whatever the budget."""
    if len(pool) > 1:
        yield tuple(pool)
    for size in range(1, max(len(pool), 2)):
        yield from combinations(pool, size)


def grow_and_shrink(
    test: CITestCache, alpha: float, max_sets: int, progress: Progress
) -> Neighbours:
    """Admit each survivor of the screen unless a subset of those admitted separates it; recheck."""
    candidates, dropped = _screen(test, alpha, progress)

    def separated(x: int, pool: list[int]) -> bool:
        for given in islice(_subsets(pool), max_sets):
            if (pvalue := test(x, given).pvalue) > alpha:
                dropped.append(Separation(x, list(given), pvalue))
                return True
        return False

    kept: list[int] = []
    for x in progress(candidates, "grow"):
        if not separated(x, kept):
            kept.append(x)
    over_budget = []
    for x in progress(kept[::-1], "shrink"):
        others = [other for other in kept if other != x]
        if separated(x, others):
            kept = others
        elif 2 ** len(others) - 1 > max_sets:
            over_budget.append(x)
    return Neighbours(kept, dropped, over_budget, find_roles(test, kept))


def blanket(test: CITestCache, alpha: float, progress: Progress) -> Neighbours:
    """Drop the survivor that is weakest given all the others, until none is weak."""
    kept, dropped = _screen(test, alpha, progress)

    def others(x: int) -> list[int]:
        return [other for other in kept if other != x]

    for _ in progress(range(len(kept)), "shrink"):
        before = len(kept)
        weakest = sorted(kept, key=lambda x: (round(test(x, others(x)).evidence, 2), -x))
        # Among many, one ranking serves for several drops, each tested afresh.
        for x in weakest[: max((before - _ONE_AT_A_TIME) // 2, 1)]:
            if (pvalue := test(x, others(x)).pvalue) > alpha:
                dropped.append(Separation(x, others(x), pvalue))
                kept = others(x)
        if len(kept) == before:
            break
    return Neighbours(kept, dropped, [], find_roles(test, kept))


def regrow(test: CITestCache, alpha: float, progress: Progress) -> Neighbours:
    """Shrink the survivors of the screen, then give every dropped variable another hearing.

    What is left is the Markov blanket. Last go those that only share an effect with the response.
    """
    kept, screened = _screen(test, alpha, progress)
    dropped, strict = {s.variable: s for s in screened}, min(5 * alpha / max(test.count, 1), alpha)

    def shrink(pool: list[int]) -> list[int]:
        """One ranking serves for all drops, each tested afresh."""
        first = {
            x: test(x, [other for other in pool if other != x]) for x in progress(pool, "shrink")
        }
        for x in sorted(pool, key=lambda x: (round(first[x].evidence, 2), -x)):
            others = [other for other in pool if other != x]
            if first[x].pvalue > strict and (pvalue := test(x, others).pvalue) > alpha:
                dropped[x], pool = Separation(x, others, pvalue), others
        return pool

    kept = shrink(kept)
    for _ in range(REGROWTHS):
        found = {x: test(x, kept) for x in progress(sorted(dropped), "regrow")}
        back = [x for x in found if found[x].pvalue < strict]
        if not back:
            break
        for x in back:
            del dropped[x]
        before, kept = kept, shrink(kept + back)
        if set(kept) == set(before):
            break

    roles = find_roles(test, kept)
    effects = [found.variable for found in roles if found.role == "effect"]
    if effects:
        rest = shrink([x for x in kept if x not in effects])
        kept = [x for x in kept if x in rest + effects]
    return Neighbours(kept, list(dropped.values()), [], [r for r in roles if r.variable in kept])

"""Selection of the variables that no set of others separates from the response."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

from ..core.parallel import Progress
from .cache import CITestCache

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


def _screen(
    test: CITestCache, alpha: float, progress: Progress
) -> tuple[list[int], list[Separation]]:
    """The variables that depend on the response, strongest first, and the rest."""
    outcomes = [test(x) for x in progress(range(len(test.variables)), "screen")]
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
    return Neighbours(kept, dropped, over_budget)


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
    return Neighbours(kept, dropped, [])

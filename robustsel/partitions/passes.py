"""Runs work on every partition of a Dask frame, through its active scheduler."""

from collections.abc import Callable
from typing import Any, TypeVar

import pandas as pd

from ..core.parallel import Executor

T = TypeVar("T")
_FAN_IN = 8


def one_pass(
    data: Any,
    work: Callable[[pd.DataFrame, int], T],
    merge: Callable[[list[T]], T],
    executor: Executor,
    label: str,
) -> T:
    """`work` on each partition and its number. One fixed tree merges, whatever the workers."""
    from dask import delayed

    shared = delayed(work, traverse=False)
    leaves = [delayed(_call)(shared, part, k) for k, part in enumerate(data.to_delayed())]
    level = leaves
    while len(level) > 1:
        groups = (level[k : k + _FAN_IN] for k in range(0, len(level), _FAN_IN))
        level = [delayed(merge, traverse=False)(group) for group in groups]
    found: T = _computed(level[0], leaves, executor, label)
    return found


def _call(work: Callable[[pd.DataFrame, int], T], part: pd.DataFrame, number: int) -> T:
    return work(part, number)


def _computed(root: Any, leaves: list[Any], executor: Executor, label: str) -> Any:
    from dask import delayed
    from dask.base import get_scheduler
    from dask.callbacks import Callback

    client = getattr(get_scheduler(collections=[root]), "__self__", None)
    if client is not None:
        from distributed import as_completed

        # A future of a leaf itself would keep its result in a worker's memory.
        answer, *ticks = client.compute([root, *map(delayed(id), leaves)])
        for tick in executor.track(as_completed(ticks), label, len(ticks)):
            tick.result()
        return answer.result()

    keys, bar = {leaf.key for leaf in leaves}, iter(executor.track(leaves, label))

    def advance(key: Any, *_: Any) -> None:
        if key in keys:
            next(bar, None)

    with Callback(posttask=advance):
        found = root.compute(optimize_graph=False)
    list(bar)  # which closes it
    return found


def lazily(data: Any, work: Callable[[pd.DataFrame], Any]) -> Any:
    """`work` on each partition, once that is asked for. What is wrong with all shows at once."""
    from dask import delayed

    shared = delayed(work, traverse=False)
    return data.map_partitions(_apply, shared, meta=work(data._meta), enforce_metadata=False)


def _apply(part: pd.DataFrame, work: Callable[[pd.DataFrame], Any]) -> Any:
    return work(part)

import joblib
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import robustsel as rs

DATA = rs.datasets.contaminated(80, share=0.1).data
WORK = {
    "folds": lambda: rs.fit("y ~ .", DATA, criterion="cv", cv=3).tuning,
    "bags": lambda: (
        rs.fit(
            "y ~ .", DATA, "bagged_svr", C=[1, 4], gamma=0.1, n_estimators=4, weighting="svr"
        ).fittedvalues
    ),
    "selection": lambda: rs.fit("y ~ .", DATA, "causal", selector="mrmr", gamma=0.1, cv=2).tuning,
    "halves": lambda: rs.fit("y ~ .", DATA).stability(pairs=2).frequencies,
    "splits": lambda: rs.fit("y ~ .", DATA).inference(splits=3),
    "intervals": lambda: rs.fit("y ~ .", DATA, cv=3).predict(DATA, "prediction"),
    "learned": lambda: rs.fit("y ~ .", DATA, "bagged_svr").fittedvalues,
    "classes": lambda: rs.fit("I(y > 0) ~ .", DATA, family="binomial", criterion="cv", cv=3).tuning,
    "counts": lambda: rs.fit("round(abs(y)) ~ .", DATA, family="poisson", cv=3).predict(
        DATA, "prediction"
    ),
    "amounts": lambda: rs.fit("abs(y) ~ .", DATA, family="gamma").inference(splits=3),
    "comparison": lambda: rs.compare("y ~ .", DATA, ["lasso", "lad_lasso"], cv=3).table,
}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cluster_does_the_work_and_gives_the_serial_results():
    expected = {name: work() for name, work in WORK.items()}
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:

        def executed():
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        for name, work in WORK.items():
            before = executed()
            with joblib.parallel_config(backend="dask"):
                assert_allclose(work(), expected[name], atol=1e-8, err_msg=name)
            assert executed() > before, name
        result = rs.fit("abs(y) ~ .", DATA, family="gamma")
        assert_allclose(client.submit(result.effect, "x1").result(), result.effect("x1"))

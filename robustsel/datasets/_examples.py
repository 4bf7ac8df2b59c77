"""Real data that ships with statsmodels."""

import pandas as pd


def stackloss() -> pd.DataFrame:
    """Load Brownlee's (1965) 21 days of a plant that oxidises ammonia.

    Returns
    -------
    DataFrame
        ``stack_loss``, ``air_flow``, ``water_temp`` and ``acid_conc``. Rows are numbered from 1,
        as in the literature, where 1, 3, 4 and 21 are the known outliers.
    """
    from statsmodels.datasets import stackloss as source

    data = source.load_pandas().data[["STACKLOSS", "AIRFLOW", "WATERTEMP", "ACIDCONC"]]
    data = data.set_axis(["stack_loss", "air_flow", "water_temp", "acid_conc"], axis=1)
    return data.set_axis(range(1, len(data) + 1))

"""Every threshold of the outlier model. The ablation benchmark switches each rule off in turn."""

from dataclasses import dataclass


@dataclass
class Settings:
    # How much is looked at. These bound the time, and are no rules.
    rows: int = 4_000
    searched_cells: int = 1_000_000
    shrunk_columns: int = 150
    dense_shrunk_columns: int = 1_000
    glm_shrunk_columns: int = 100
    dense_share: float = 0.1

    # The loop.
    damped_from: int = 4
    tolerance: float = 0.1
    unsettled_share: float = 0.05

    # Starts.
    kept_shares: tuple[float, ...] = (0.5, 0.75)
    own_scale: float = 1 / 3
    voting_reach: float = 3.5
    allowance: float = 0.25
    remote_odds: float = 2.0
    flat: bool = False
    skip: bool = True
    core: bool = False
    least_sd: float = 1.0
    runner_up: float = 10.0
    head_start: float = 1.5
    close_call: float = 3.0
    central_share: float = 0.85
    low_share: float = 0.8
    ordinary: float = 10.0

    # Noise and errors.
    shape_rows: float = 60
    least_score: float = 2.5
    least_normal_score: float = 2.75
    least_span: float = 20.0
    residual_spans: float = 2.0
    error_sizes: float = 0.3
    alike_rows: float = 8.0
    alike_gap: float = 1.0
    flip_prior: float = 10.0
    long_skew: float = 0.3
    tail_rows: float = 5
    tail_slack: float = 1.5
    tail_share: float = 0.5
    code_values: int = 3
    tied_share: float = 1 / 3
    overdispersion_price: float = 2.0
    disagreement: float = 1.0
    agreeing_rows: float = 3

    # Far rows.
    watched_columns: int | None = 20
    far: float = 3.5
    remote: float = 4.5
    beyond_kept: float = 1.25
    few_rows: float = 8.0
    isolation_gap: float = 2.0
    isolated_share: float = 0.15
    code_odds: tuple[float, float] = (-3.0, 6.0)
    cluster_score: float = 2.0
    cluster_share: float = 0.35
    extreme: float = 2.5
    followed: float = 0.5
    least_harm: float = 5.0
    far_harm: float = 0.02
    remote_variance: float = 4.0


SETTINGS = Settings()

"""Every threshold of the outlier model. The ablation benchmark switches each rule off in turn.

Log odds and log likelihoods are natural. A score is a residual in sds, or its equivalent.
"""

from dataclasses import dataclass


@dataclass
class Settings:
    # How much is looked at. These only bound the time.
    rows: int = 4_000  # that teach the model
    searched_cells: int = 1_000_000  # by the trimmed fits
    # Beside the chosen ones in a large least squares pilot: if together they surely explain less
    # than `dense_share` of the first fit's residual variance, if they seem to, and otherwise.
    shrunk_columns: tuple[int, int, int] = (25, 150, 1_000)
    dense_share: float = 0.1
    glm_shrunk_columns: int = 100  # a family's pilot shrinks the others if they are so few
    watched_columns: int = 20  # for far rows in a wide table, beside the chosen ones

    # The loop.
    damped_from: int = 4  # the turn from which the steps shrink
    tolerance: float = 0.1  # the largest step in any row's trust at which it ends
    unsettled_share: float = 0.05  # of the rows still in doubt then, from which it warns

    # Starts.
    kept_shares: tuple[float, ...] = (0.5, 0.75)  # of the rows, in the trimmed fits
    voting_reach: float = 3.5  # in sds: rows further out have no say among those fits
    low_share: float = 0.8  # of the rows, in a start from the lowest or the closest
    rejection_price: float = 1.0  # in log likelihood, for each mild rejection among few rows
    close_call: float = 3.0  # in log likelihood, within which another answer gets a note
    agreeing_rows: float = 3  # of a level, from which they are its effect and no errors

    # Noise and errors.
    shape_rows: float = 60  # among fewer, a few errors would pass for a shape or a curve
    traits: tuple[str, ...] = ("fanning", "skewed", "heavy-tailed", "spread by weight")
    least_score: float = 2.75  # no row below it is an error, however common errors are
    least_span: float = 20.0  # errors spread over at least so many scales
    residual_spans: float = 2.0  # and over at most so many times the residuals' range
    error_sizes: float = 0.3  # the least spread of the logarithms of the errors' sizes
    alike_rows: float = 8.0  # from so many errors, their typical miss is learned
    common_errors: float = 0.05  # from this share, an additive fit learns its tails without them
    tied_share: float = 1 / 3  # of the responses on one value, from which those are not judged
    long_skew: float = 0.3  # of the residuals, from which they may have a long tail
    tail_rows: float = 5  # the fewest rejected rows that can show a long tail
    flip_prior: float = 10.0  # the fall of the log prior with the share of wrong classes

    # Time.
    drifting: float = 0.7  # the correlation of neighbours' noise from which they judge each other
    swing: float = 6.0  # in scales of the residuals, beyond which even a run of rows is no swing

    # Far rows.
    central_share: float = 0.85  # of the rows, whose sds set how far the others are
    far: float = 3.5  # in those sds
    remote: float = 4.5  # the same, once a long tail is pulled in
    beyond_kept: float = 1.25  # times the joint distance within which nearly all kept rows lie
    few_rows: float = 8.0  # among n rows, those limits are wider by this over n
    clearly: float = 5.0  # the gain in log likelihood that lets far rows vouch for each other
    far_harm: float = 0.02  # the further loss that this may cause each central row

    # Errors in x.
    isolation_gap: float = 2.0  # in ranges of the column's other values
    isolated_share: float = 0.15  # the most rows beyond such a gap
    code_values: int = 3  # more isolated values than this are a population, and no codes
    code_odds: tuple[float, float] = (-3.0, 6.0)  # the prior log odds of a wrong cell, at the ends
    remote_odds: float = 2.0  # a cell with no gap is wrong only if its row is this near rejection
    extreme: float = 2.5  # in sds of the central rows' predictions
    cluster_score: float = 2.0  # from which a contrary row is off the central rows' fit
    cluster_share: float = 0.35  # of the extreme predictions, from which such rows are a cluster
    remote_share: float = 0.65  # the same, of the remote rows
    harmless: float = 1.5  # the central rows' loss of log likelihood, below which those are none
    followed: float = 0.5  # the share of the predicted move that clears a far row of being in it
    unexplained: float = 0.8  # a remote row's miss, over its response's distance from the mean
    allowance: float = 0.25  # the share of a prediction's variance that excuses such a row


SETTINGS = Settings()

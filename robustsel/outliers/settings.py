"""Every threshold of the outlier model. The ablation benchmark switches each rule off in turn.

Log odds and log likelihoods are natural. A score is a residual in sds, or its equivalent.
"""

from dataclasses import dataclass

from ..cells.batches import PREDICTED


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
    least_gain: float = 0.2  # in log likelihood, at which each turn stops refining the noise
    undecided: float = 0.35  # the step in a row's trust that leaves it in doubt
    unsettled_share: float = 0.05  # of the rows still in doubt then, from which it warns

    # Starts.
    kept_shares: tuple[float, ...] = (0.5, 0.75)  # of the rows, in the trimmed fits
    rows_by_column: float = 10.0  # in the first of those fits, from which it needs no other
    rows_by_feature: float = 4.0  # from which a start that rejects no row needs no other
    few_missed: float = 0.15  # of the rows. If no trimmed fit misses more, one is followed
    starts_apart: float = 0.02  # starts whose weights differ by less lead to the same place
    voting_reach: float = 3.5  # in sds: rows further out have no say among those fits
    low_share: float = 0.8  # of the rows, in a start from the lowest or the closest
    close_call: float = 3.0  # in log likelihood, within which another answer gets a note
    agreement: float = 2.5  # in scales, within which the rows of a level agree
    agreeing_rows: float = 3  # of a level, from which they are its effect and no errors

    # Noise and errors.
    shape_rows: float = 60  # among fewer, a few errors would pass for a shape
    traits: tuple[str, ...] = ("fanning", "skewed", "heavy-tailed", "spread by weight")
    least_score: float = 2.75  # no row below it is an error, however common errors are
    least_span: float = 20.0  # errors spread over at least so many scales
    narrow_span: float = 40.0  # the same, if they need not spread as far as the responses do
    error_sizes: float = 0.3  # the least spread of the logarithms of the errors' sizes
    alike_rows: float = 8.0  # from so many errors, their typical miss is learned
    common_errors: float = 0.05  # from this share, an additive fit learns its tails without them
    tied_share: float = 1 / 3  # of the responses on one value, from which those are not judged
    heap_shares: tuple[float, float] = (0.3, 0.55)  # of the responses, in a heap and in the bulk
    tight_heap: float = 0.1  # its width over the bulk's, below which its responses count as tied
    beside_heap: float = 0.03  # the least share of the rows that lie just outside it
    flip_prior: float = 10.0  # the fall of the log prior with the share of wrong classes

    # A response with few values, or with heaps.
    few_values: int = 12  # the most that many rows share, if they are to be its scale
    sharing_rows: float = 3  # the fewest rows that share such a value
    sharing_share: float = 0.01  # the same, as a share of the rows
    scale_share: float = 0.6  # of the rows, that lie on such a scale or on a grid of rounding
    leap: float = 3.2  # times the step that was expected, from which a value is no next one
    heap_share: float = 0.1  # of the rows, from which one value among many is a heap
    heap_peak: float = 3.0  # times the rows of the next commonest value, from which it stands out
    rounding: float = 0.4  # the least scale of the noise, in steps of a rounded response
    off_scale: float = 3.0  # the rise in the log odds of an error, for a value off such a scale

    # The case for the rejected rows. A price is minus the log prior odds of an account.
    any_errors: float = 0.3  # the prior chance that a table has any
    crowd: tuple[float, float] = (0.2, 0.3)  # the shares of errors between which a price sets in
    crowd_price: float = 6.0  # that price in full
    crowd_rows: float = 200  # beyond so many it grows, as the gain from a misfit of the noise does
    two_causes: float = 2.0  # the ratio across a gap in the errors' sizes that suggests as many
    slip_price: float = 1.0  # under a log link, of errors that are all ten times too large
    least_kept: float = 0.25  # of the rows that are not at the commonest response
    off_grid: float = 1.5  # the most log odds of an error that a value gives by not being rounded
    normal_price: float = 2.0  # of normal noise whose scale and slopes few rows have left in doubt
    overfit: float = 15.0  # its fall, as the features for each row rise from 0.2 to 0.5
    wide_price: float = 5.0  # of a second and wider noise
    widest: float = 1.2  # the scale of that noise, in sds of the kept responses
    amount_spread: float = 1.0  # the sd of a crowd's log misses, from which it may be lognormal
    tail_price: float = 1.5  # of a long tail
    tail_row_price: float = 1.1  # the same for each of its rows, if they all miss by as much
    tail_spread: float = 0.8  # the log ratio of their quartiles, from which that has fallen to 0
    tail_gap: float = 3.5  # its first miss over the last kept one, from which that price rises
    tail_valley: float = 6.0  # its further fall with the kept rows just short of each of them
    mild_ratios: tuple[float, float] = (2.0, 4.0)  # under a log link, between which that fades out
    # A gap before one of the most extreme responses has a surprise: minus its log probability.
    gap_price: float = 2.5  # for each unit of surprise beyond the usual
    usual_gap: float = 1.0
    least_index: float = 0.05  # that is added to the index of the responses' tail
    regime_rows: float = 5  # the fewest that x can be said to predict
    # A second regime is a set of rows that x predicts. Its misses are in sds of the kept responses.
    regime_price: float = 1.0  # of one, and again for each factor of e in its largest miss
    regime_reach: float = 20.0  # the most that its typical miss may be
    regime_central: float = 0.6  # the least share of it that is central in x, or beyond the fit
    regime_evidence: tuple[float, float] = (0.08, 1.7)  # for each row: its price, and its most say
    random_part: tuple[float, float] = (4, 0.35)  # its rows, and their share, that x must predict
    # Local errors are predictable too, but sound rows lie among them.
    local_place: float = 0.3  # the largest share of the rows in which x expects them
    local_share: float = 0.6  # the largest share of the rows there that they are
    local_ratios: tuple[float, float] = (12.0, 4.0)  # over the others' miss: two-sided, one-sided
    # Rows that miss by one amount in one place are either a step or a cluster of errors.
    alike_misses: float = 0.25  # the share of that amount within which three quarters of them lie
    step_overlap: float = 0.1  # the most kept rows beyond a step's thresholds, for each of its own
    step_crowd: float = 0.25  # the least density of the kept rows before them, over its own
    # A cluster's least shift, in sds of the kept rows: if it lies among those, and if it does not.
    cluster_shifts: tuple[float, float] = (1.2, 2.6)
    # The responses of rows with wrong cells are like the kept ones.
    ordinary_responses: tuple[float, float] = (0.5, 1.8)  # the most shift in sds, and ratio of sds
    log_scale_price: float = 4.0  # of judging the response on a log scale
    tolerated_scales: float = 8.0  # the most by which the rows that came back typically miss

    # Time.
    drifting: float = 0.7  # the correlation of neighbours' noise from which they judge each other
    swing: float = 6.0  # in scales of the residuals, beyond which even a run of rows is no swing

    # Far rows.
    central_share: float = 0.85  # of the rows, whose sds set how far the others are
    far: float = 3.5  # in those sds
    remote: float = 4.5  # the same, once a long tail is pulled in
    beside_middle: float = 0.5  # the share off a column's median, below which they set its spread
    own_tail: float = 0.5  # the share of an idle column's far rows that must be far in no other
    level_share: float = 0.04  # of the rows, from which a value that they share is not far
    beyond_kept: float = 1.25  # times the joint distance within which nearly all kept rows lie
    few_rows: float = 8.0  # among n rows, those limits are wider by this over n
    clearly: float = 5.0  # the gain in log likelihood that lets far rows vouch for each other
    far_harm: float = 0.02  # the further loss that this may cause each central row

    # Errors in x.
    isolation_gap: float = 2.0  # in ranges of the column's other values
    isolated_share: float = 0.15  # the most rows beyond such a gap
    level_score: float = 2.0  # the t-ratio of the responses that makes a value there a level
    nested_gap: float = 0.5  # before a stand-in, over the way from the next value to the median
    # A detached group lies beyond a narrower gap, but its rows are ordinary in all other columns.
    detached_gap: float = 0.55  # in those ranges
    detached_share: float = 0.35  # the most rows in it
    # The rows from each side that may lie in the gap, over the group's; and up to what share.
    detached_strays: tuple[float, float] = (0.2, 0.2)
    detached_dip: float = 2.0  # the density of rows just beyond the gap, over that within it
    detached_chance: float = 0.05  # that any of the columns seems to predict an unrelated one
    detached_evidence: float = 4.0  # the log likelihood ratio against rows that continue the bulk
    detached_difference: float = 20.0  # the chi-square, beyond chance, by which its rows may differ
    batch_rows: int = 8  # the fewest cells in another unit that make a batch
    predicted_batch: float = PREDICTED  # the R-squared from which x explains a batch of responses
    code_values: int = 3  # more isolated values than this are a population, and no codes
    code_odds: tuple[float, float] = (-3.0, 6.0)  # the prior log odds of a wrong cell, at the ends
    far_code: float = 3.0  # in robust scales. A lone code that is nearer can hardly bend a fit
    # A possible slip's least ratio to what its row implies, and its least score on a log scale.
    slip: tuple[float, float] = (1.4, 6.0)
    extreme: float = 2.5  # in sds of the central rows' predictions
    cluster_score: float = 2.0  # from which a contrary row is off the central rows' fit
    cluster_share: float = 0.25  # of the extreme predictions, from which such rows are a cluster
    remote_share: float = 0.5  # the same, of the remote rows
    # In sds of the central responses: how far theirs must lie on the predicted side to show that
    # they are genuine, and how far on the other side to show that they are not.
    following_move: float = 0.8
    following_errors: float = 3.5  # in standard errors: among many rows, half that move is enough
    contrary_move: float = 1.5
    precise_fit: float = 0.9  # the R-squared from which genuine ones must lie `contrary_move` out
    usual_move: float = 0.75  # in those sds, the typical distance of a response from the middle
    one_sided: float = 0.75  # the share of a tail that is predicted on the same side
    harmless: float = 1.5  # the central rows' loss of log likelihood that contrary rows may cause
    harm_by_row: float = 1.2  # the central rows' loss of log likelihood that each may cause
    harm_in_tail: float = 3.0  # the same, if other rows fill the way to them
    bystander_harm: float = 3.0  # the same for a second group, which lies in another direction
    vast_gap: float = 0.15  # the most of the way to a group that any other row has gone
    harm_beyond_a_gap: float = 10.0  # the loss that such a group may cause as a whole
    idle_score: float = 2.0  # the t-ratio below which a column's wrong cells do no harm
    idle_rows: float = 20  # the fewest spare rows that can show this beside other columns
    tail_surprise: float = 1.0  # from which an isolated cell is no part of a long tail
    code_surprise: float = 3.0  # from which `effect` drops a row for a code in an unused column
    followed: float = 0.5  # the share of the predicted move that clears a far row of being in it
    unexplained: float = 0.8  # a remote row's miss, over its response's distance from the mean
    filled_valley: float = 1.2  # the rows just short of a group, over its first ones, in a tail
    turn_score: float = 3.0  # the t-ratio of the former's misses, from which the effect turns
    gross_miss: float = 10.0  # times its predicted move or that sd, for no response in a tail
    # A reversal is a group of far rows whose responses go against the central rows' trend.
    reversal_rows: float = 5  # the fewest in it
    reversal_move: float = 2.0  # the least median distance of its responses, in sds of theirs
    reversed_trend: float = 1.65  # the least t-ratio of that trend
    # A column that the others predict lies in a band, whose width is the robust scale of the gaps.
    band_reach: float = 4.0  # in those widths, beyond which a row is outside it
    band_alone: float = 1.5  # times that, for a row that is judged on x alone
    band_surprise: float = 3.0  # the rise in its log odds with the logarithm of its distance
    band_score: float = 3.0  # the t-ratio from which the gaps matter within the band
    band_hidden: float = 0.55  # the share of that correlation that is left with the rows outside
    band_followed: float = 0.4  # their responses' move over that at its edge, if they are genuine
    band_told: float = 0.05  # the R-squared from which other columns predict them
    # Exposures beyond a gap have a log ratio to the others' mean.
    exposure_evidence: float = 6.0  # the least sum of that over their rows
    exposure_followed: float = 1 / 3  # the share of it that genuine responses show at least
    # A lever is a row with an extreme prediction and an ordinary response.
    lever_reach: float = 4.0  # in sds of the central rows' predictions
    lever_move: float = 0.5  # in sds of their responses
    lever_harm: float = 2.0  # the others' loss of log likelihood that each may cause a line
    prior_rows: float = 4.0  # of the genuine kind, so that a few rows make no cluster

    # The kernel methods.
    rare_errors: float = 0.04  # below this share of rejected rows, the line is nearly right
    kernel_regime: float = 0.6  # the chance of rejection, given x alone, that means no error
    kernel_share: float = 0.8  # of the rows with such a chance, that the line must have rejected

    # The final fit.
    one_row_share: float = 0.8  # of a column's variance, from which it is one row's


SETTINGS = Settings()

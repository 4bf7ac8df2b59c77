"""Finds single bad cells, in the spirit of DDC (Rousseeuw and Van den Bossche 2018)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.scales import MAD_TO_SD, root_mean_square
from .ends import floors, tail_end
from .joint import JointNormal, learning_rows, row_blocks
from .marginals import Marginals, limits

SUSPECT = 3.0  # in sd: such cells teach the model nothing until they are cleared
LEAST_GAP = 1.5  # in the column's sd: among near copies, a smaller slip is no news
UNEXPLAINED = 0.5  # the share of a far value that its row must fail to explain
BORNE_OUT = 3.0  # in scales: the miss from which the response speaks for a value, or against it
DOUBTFUL = 4.0  # in robust sds from the rest of the row: a long tail, unless the response belies it
MASKING_SHARE = 0.01  # of a column's cells, from which wrong ones hide each other
FEWEST_ROWS = 15  # fewer say too little about what is usual
BELOW_FLOOR = 8.0  # the least score of a value that has the wrong sign or unit
_LOPSIDED, _PASSES = 6, 5

Places = tuple[np.ndarray, np.ndarray]  # rows and columns


@dataclass(frozen=True)
class BadCells:
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    expected: np.ndarray
    doubt: np.ndarray  # the sd of the true value about the expected one
    size: np.ndarray  # of the gap, in such sds

    @classmethod
    def none(cls) -> "BadCells":
        return cls(*np.empty((2, 0), int), *np.empty((4, 0)))

    def take(self, which: np.ndarray) -> "BadCells":
        return BadCells(*(values[which] for values in vars(self).values()))

    def plus(self, *others: "BadCells") -> "BadCells":
        parts = zip(*(vars(cells).values() for cells in (self, *others)))
        return BadCells(*map(np.concatenate, parts))


@dataclass(frozen=True)
class Witness:
    """A robust regression of the response's scores, in units of its residual scale."""

    scale: float
    intercept: float
    slopes: np.ndarray
    clear: np.ndarray  # the slopes that are clearly not zero

    @classmethod
    def of(cls, Z: np.ndarray, y: np.ndarray) -> "Witness":
        A, usual = np.c_[np.ones(len(y)), Z], np.abs(y) <= max(2 * SUSPECT, np.median(np.abs(y)))
        for _ in range(3):
            gram = A[usual].T @ A[usual] + np.eye(A.shape[1])
            coef = np.linalg.solve(gram, y[usual] @ A[usual])
            resid = np.abs(y - A @ coef)
            scale = MAD_TO_SD * np.median(resid[usual]) / (1 - len(coef) / len(y)) ** 0.5 + 1e-6
            usual = resid < SUSPECT * scale
        coef /= scale
        clear = np.abs(coef) > SUSPECT * np.sqrt(np.linalg.inv(gram).diagonal())
        return cls(float(scale), float(coef[0]), coef[1:], clear[1:])

    def verdicts(
        self, filled: np.ndarray, doubt: np.ndarray, y: np.ndarray, at: Places, gaps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The cells whose values y clearly prefers to their fills, and the other way round."""
        miss = (y / self.scale - self.intercept - filled @ self.slopes)[at[0]]
        by_fill, by_value = np.abs([miss, miss - (self.slopes * self.clear)[at[1]] * gaps])
        large = BORNE_OUT * np.sqrt(1 + doubt**2 @ self.slopes**2)[at[0]]
        return by_fill > np.maximum(large, 2 * by_value), by_value > np.maximum(large, 2 * by_fill)


@dataclass(frozen=True)
class CellJudge:
    """All on the scale of normal scores. A column that is only context has infinite limits."""

    joint: JointNormal
    alone: np.ndarray  # the limit of a cell's size
    beside: np.ndarray  # that of its gap from the rest of its row, in the model's sds
    doubtful: np.ndarray  # a lower one, from which the response decides
    witness: Witness | None

    def _beyond(self, Z: np.ndarray, gaps: np.ndarray, limit: np.ndarray, j: Any) -> np.ndarray:
        size = np.abs(gaps)
        odd = size > np.maximum(limit, LEAST_GAP * self.joint.sd[j])
        unexplained = size > UNEXPLAINED * np.abs(Z - self.joint.centre[j])
        return unexplained & (odd | (np.abs(Z) > self.alone[j]))

    def __call__(
        self, Z: np.ndarray, exempt: np.ndarray, y: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The bad cells; Z with those and its blanks filled in; the sd of each fill."""
        joint, blank = self.joint, np.isnan(Z)
        far, hidden = (np.abs(Z) > SUSPECT) & ~exempt, np.zeros(Z.shape, bool)
        # A blank that is filled from a bad cell would vouch for it.
        known = np.where(blank, joint.fill(Z, blank | far)[0], Z) if blank.any() else Z
        rows, part = np.arange(len(Z)), known
        for _ in range(_PASSES):
            gaps = joint.gaps(part)
            over = self._beyond(part, gaps, self.doubtful * joint.gap_sd, slice(None))
            over &= ~(exempt | blank | hidden)[rows]
            # One bad cell makes its neighbours look wrong too, so those wait for the next pass.
            worst = (over * np.abs(gaps) / joint.gap_sd).argmax(axis=1)
            over &= far[rows] | (np.arange(Z.shape[1]) == worst[:, None])
            hidden[rows] |= over
            if not len(rows := rows[over.any(axis=1)]):
                break
            part = joint.fill(known[rows], hidden[rows])[0]

        filled, doubt = joint.fill(Z, hidden | blank)
        i, j = np.nonzero(hidden)
        gaps = Z[i, j] - filled[i, j]
        bad = self._beyond(Z[i, j], gaps, self.beside[j] * doubt[i, j], j)
        if self.witness and y is not None:
            genuine, belied = self.witness.verdicts(filled, doubt, y, (i, j), gaps)
            bad = bad & ~genuine | belied & (np.abs(gaps) > self.doubtful[j] * doubt[i, j])
        hidden[i, j], rows = bad, np.unique(i[~bad])
        filled[rows], doubt[rows] = joint.fill(Z[rows], (hidden | blank)[rows])
        return hidden, filled, doubt


@dataclass(frozen=True)
class CellModel:
    """Judges the cells of any rows. Its arrays have a value for each column."""

    marginals: Marginals
    response: Marginals | None
    judge: CellJudge
    judged: np.ndarray
    low: np.ndarray  # these three are of the sound cells
    high: np.ndarray
    sd: np.ndarray
    floors: np.ndarray
    tails: np.ndarray  # (2, columns), how far below and above the middle a long tail is known to go

    def cells(self, X: np.ndarray, y: np.ndarray | None) -> BadCells:
        """Worst first. X may have blanks, and so may the response `y`.

        That can clear a cell or settle a doubtful one, but it fills none.
        """
        y = None if y is None or not self.response else self.response.scores(y[:, None])[:, 0]
        found = []
        for block in row_blocks(*X.shape):
            own = self._in_block(X[block], None if y is None else y[block])
            found.append(replace(own, rows=own.rows + block.start))
        cells = BadCells.none().plus(*found)
        cells = cells.take(~self.in_tail(cells))
        return cells.take(np.argsort(-cells.size, kind="stable"))

    def in_tail(self, cells: BadCells) -> np.ndarray:
        """Which of the `cells` are only far out along a known tail."""
        j, values = cells.columns, cells.values
        middle = self.marginals.middle[j]
        low, high = _far(self.marginals, j)
        outward = (values < low) | (values > high)
        inside = np.abs(values - middle) < self.tails[(values > middle).astype(int), j]
        return np.asarray(outward & inside & (values >= self.floors[j]))

    def _in_block(self, X: np.ndarray, y: np.ndarray | None) -> BadCells:
        marginals, impossible = self.marginals, ((self.floors > X) | np.isinf(X)) & self.judged
        scores = marginals.scores(np.where(impossible | np.isinf(X), np.nan, X))
        bad, filled, doubt = self.judge(scores, ~self.judged | (marginals.common == X), y)
        i, j = np.nonzero(bad | impossible)
        mean, reach = filled[i, j], doubt[i, j]
        below, expected, above = (
            np.clip(marginals.values(mean + side * reach, j), self.low[j], self.high[j])
            for side in (-1, 0, 1)
        )
        if impossible.any():
            scores = marginals.scores(X)
        size = np.abs(scores[i, j] - mean) / reach
        size = np.where(impossible[i, j], np.maximum(size, BELOW_FLOOR), size)
        cells = BadCells(i, j, X[i, j], expected, np.abs(above - below) / 2, size)
        # The scores stretch a short side, where a small step is still no error.
        return cells.take(impossible[i, j] | (np.abs(X[i, j] - expected) > LEAST_GAP * self.sd[j]))


def learn_cells(
    X: np.ndarray, judged: np.ndarray, y: np.ndarray | None
) -> tuple[CellModel | None, BadCells]:
    """The model of the `judged` columns of X, if the rows are enough; and their bad cells."""
    if len(X) < FEWEST_ROWS or not judged.any():
        return None, BadCells.none()
    rows = learning_rows(len(X))
    some, lowest = X[rows], np.full(X.shape[1], -np.inf)
    lowest[judged] = floors(some[:, judged])
    some[np.isinf(some)] = np.nan
    marginals, response, scores = Marginals.of(some), None, None
    judged = judged & marginals.varied
    if y is not None:
        response = Marginals.of(y[rows, None])
        scores = response.scores(y[rows, None])[:, 0]
    judge, sound = _learn(marginals.scores(some), ~judged | (marginals.common == some), scores)
    (low, high, sd), tails = _extent(some, sound, marginals.middle), np.zeros((2, X.shape[1]))
    model = CellModel(marginals, response, judge, judged, low, high, sd, lowest, tails)
    cells = model.cells(X, y)
    for j in np.unique(cells.columns):
        values = cells.values[cells.columns == j]
        below, above = _far(marginals, j)
        sides = values[values < below], values[values > above]
        side = int(len(sides[1]) > len(sides[0]))
        # Errors on the short side say that those on the long side are errors too.
        if len(sides[side]) > _LOPSIDED * len(sides[1 - side]):
            distances = (X[:, j] - marginals.middle[j]) * (2 * side - 1)
            tails[side, j] = tail_end(distances, np.abs(sides[side] - marginals.middle[j]).min())
    return model, cells.take(~model.in_tail(cells))


def _far(marginals: Marginals, columns: Any) -> np.ndarray:
    """The low and the high value from which a cell is far out for its column."""
    ends = [marginals.values(np.full(np.shape(columns), z), columns) for z in (-SUSPECT, SUSPECT)]
    return np.sort(ends, axis=0)


def _learn(Z: np.ndarray, exempt: np.ndarray, y: np.ndarray | None) -> tuple[CellJudge, np.ndarray]:
    """The judge, and the cells that it was learned from."""
    blank, context = np.isnan(Z), exempt.all(axis=0)

    def ends(scores: np.ndarray, least_unit: float) -> np.ndarray:
        return np.where(
            context, np.inf, limits(np.where(exempt, np.nan, scores), least_unit).clip(SUSPECT)
        )

    alone = ends(Z, 0.9)
    hidden = blank | (np.abs(Z) > (0.8 * alone).clip(SUSPECT)) & ~exempt
    for turn in range(2):
        joint = JointNormal.fit(Z, hidden, 3)
        filled = joint.fill(Z, hidden)[0]
        gaps = joint.gaps(filled) + Z - filled
        # Cells that are in range but wrong loosen the model, so it is learned again without them.
        sizes = np.abs(gaps)
        unit = MAD_TO_SD * _median_of_present(sizes) + joint.gap_sd / 10
        sizes[hidden | exempt | (sizes < LEAST_GAP * joint.sd / 2)] = 0
        sizes /= unit
        odd = (sizes > SUSPECT) & (sizes == sizes.max(axis=1, keepdims=True))
        odd &= odd.sum(axis=0) > 3 + MASKING_SHARE * len(Z)
        if turn or not odd.any():
            break
        hidden |= odd
    witness = Witness.of(filled, y) if y is not None and joint.full else None
    beside = ends(gaps / joint.gap_sd, 1e-3)
    lower = (DOUBTFUL * unit / joint.gap_sd).clip(SUSPECT, beside)
    doubtful = np.where(witness.clear & ~context, lower, beside) if witness else beside
    return CellJudge(joint, alone, beside, doubtful, witness), ~hidden


def _median_of_present(values: np.ndarray) -> np.ndarray:
    """Of each column, and 0 for a blank one. np.nanmedian is slower, and warns of those."""
    counts = len(values) - np.isnan(values).sum(axis=0)
    middle = np.take_along_axis(np.sort(values, axis=0), np.array([counts - 1, counts]) // 2, 0)
    return np.nan_to_num(middle.mean(axis=0))


def _extent(X: np.ndarray, sound: np.ndarray, middle: np.ndarray) -> tuple[np.ndarray, ...]:
    """The lowest and the highest of each column's `sound` cells, and their sd."""
    X = np.where(sound, X, middle)
    sd = root_mean_square(X - X.mean(axis=0), np.full(len(X), 1 / len(X)))
    return X.min(axis=0), X.max(axis=0), sd

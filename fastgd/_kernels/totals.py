"""What a fused pass returns."""

from typing import NamedTuple

from fastgd._types import Floats


class Totals(NamedTuple):
    """Weighted sums over the rows x = [1, X]. The arrays have the layout of theta."""

    cost: float  # NaN unless all scores were finite
    gradient: Floats
    curvature_sums: Floats = None  # type: ignore[assignment]  # of curvature times x, if asked for
    curvature_squares: Floats = None  # type: ignore[assignment]  # of curvature times x squared

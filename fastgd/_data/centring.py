"""Centred columns without a centred copy of X."""

from typing import NamedTuple

import numpy as np

from fastgd._types import Floats

_FAR = 1e3  # standard deviations from zero: centring by algebra then cancels three digits


class Centring(NamedTuple):
    """The change of variables from X to X - centre, which the intercept absorbs."""

    centre: Floats  # n x 1, or n x k if each output has its own

    def without_levels(self, level_counts: tuple[int, ...]) -> "Centring":
        """Centring would fill the columns of levels, which need none: they are 0 or 1."""
        if not level_counts:
            return self
        centre = self.centre.copy()
        centre[len(centre) - sum(level_counts) :] = 0.0
        return Centring(centre)

    def split(self, deviations: Floats, level_counts: tuple[int, ...]) -> tuple[Floats, "Centring"]:
        """The shift to subtract from X before any product, and the centring that is left.

        Algebra lets the kernels read X in place, so only columns far from zero are shifted.
        """
        centre = self.centre[:, 0]
        numbers = self.without_levels(level_counts).centre[:, 0]
        shift = np.where(np.abs(numbers) > _FAR * deviations, numbers, 0.0)
        return shift, Centring((centre - shift)[:, None])

    def centred(self, theta: Floats) -> Floats:
        """The coefficients that give the same scores on the centred columns."""
        return self._with_intercept_moved(theta, 1.0)

    def uncentred(self, theta: Floats) -> Floats:
        """The reverse of centred."""
        return self._with_intercept_moved(theta, -1.0)

    def centred_gradient(self, gradient: Floats) -> Floats:
        """The gradient with respect to the centred coefficients."""
        result = gradient.copy("F")
        result.T[:, 1:] -= gradient[0, :, None] * self.centre.T
        return result

    def _with_intercept_moved(self, theta: Floats, sign: float) -> Floats:
        result = theta.copy("F")
        result[0] += sign * np.einsum("jk,jk->k", theta[1:], self.centre)
        return result

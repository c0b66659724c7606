"""A model as a sampler sees it, with the exact posterior that its draws must follow."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec import Array, InputError
from twinbayes._public import public
from twinbayes.derivations.derive import derive
from twinbayes.derivations.posterior import ExactPosterior
from twinbayes.derivations.verify import verify_draws
from validation.core.draws import real_array
from validation.core.settings import Progress, Settings, silent
from validation.result import Result
from validation.targets.recognising import as_target
from validation.targets.vector import VectorDensity


def _is_transposed(draws: Array) -> bool:
    """Whether the axes seem to be (draw, chain): values are closer along the first than across."""
    if not len(draws) > draws.shape[1] > 1:
        return False
    down, across = (np.mean(np.abs(np.diff(draws, axis=axis))) for axis in (0, 1))
    return bool(down < 0.9 * across)


class Problem:
    """A log density over `dim` unconstrained numbers, and a test of draws from it.

    Attributes
    ----------
    model
        The model as it was written.
    tags
        What makes it hard.
    dim, start
        The length of a point, and a point that has a density.
    """

    def __init__(self, model: Any, name: str = "", tags: tuple[str, ...] = ()) -> None:
        self.model, self.name, self.tags = model, name, tags
        self._vector = VectorDensity(as_target(model))
        self.dim = self._vector.size

    def __repr__(self) -> str:
        return f"<Problem {self.name or 'of a model'}: dim {self.dim}>"

    @property
    def start(self) -> Array:
        return self._vector.start.copy()

    @cached_property
    def exact(self) -> ExactPosterior:
        """The derived posterior."""
        return derive(self._vector.target)

    def log_density_and_gradient(self, x: ArrayLike) -> tuple[float, Array]:
        """Return both at one point, in the time of one. Without a density, they are -inf and 0."""
        return self._vector.value_and_gradient(self._point(x))

    def log_density(self, x: ArrayLike) -> float:
        """Return the log density at one point, with the Jacobian and all constants."""
        return self._vector.value(self._point(x))

    def gradient(self, x: ArrayLike) -> Array:
        """Return the gradient of `log_density`. That of a plain function is by differences."""
        return self.log_density_and_gradient(x)[1]

    @property
    def jax_log_density(self) -> Callable[[Any], Any]:
        """`log_density` as JAX can trace and differentiate it. This turns on JAX's 64 bits."""
        return self._vector.traceable

    def _point(self, x: ArrayLike) -> Array:
        point = np.array(x, dtype=float, ndmin=1)
        if point.shape != (self.dim,):
            raise InputError(f"a point must have the shape ({self.dim},), not {point.shape}")
        return point

    def constrained(self, draws: ArrayLike) -> dict[str, Array]:
        """Return the model's variables at points whose last axis has `dim` numbers."""
        try:
            rows = real_array(draws)
        except (TypeError, ValueError) as error:
            raise InputError(f"draws must be an array of numbers: {error}") from error
        if rows.shape[-1:] != (self.dim,):
            raise InputError(
                f"draws must have the axes (chain, draw, {self.dim}), not {rows.shape}"
            )
        points = self._vector.points(rows.reshape(-1, self.dim).astype(float))
        # The type tells the tests how many digits the draws have.
        return {
            name: values.reshape(*rows.shape[:-1], *values.shape[1:]).astype(rows.dtype)
            for name, values in points.items()
        }

    def unconstrained(self, values: Mapping[str, Array]) -> Array:
        """Invert `constrained`, for values behind one axis of draws, as from ``exact.sample``."""
        return self._vector.rows(values)

    @public
    def verify(
        self,
        draws: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        log_weights: ArrayLike | None = None,
        tolerance: float | None = None,
        margin: float = Settings.margin,
        seed: int = Settings.seed,
        progress: Progress | None = None,
    ) -> Result:
        """Say whether unconstrained draws follow the exact posterior, as `verify_draws` does.

        They have the axes (chain, draw, dim), or for one chain (draw, dim). `weights` or
        `log_weights` has a number for each, and need not be normalised.
        """
        values, shape = self.constrained(draws), np.shape(draws)
        if len(shape) not in (2, 3):
            raise InputError(f"draws must have the axes (chain, draw, {self.dim}), not {shape}")
        if len(shape) == 3 and _is_transposed(np.asarray(draws, dtype=float)):
            raise InputError(
                f"the draws seem to be {shape[1]:,} chains of {shape[0]:,}; "
                "give them the axes (chain, draw, dim), as by swapaxes(0, 1)"
            )
        for name, given in {"weights__": weights, "log_weights__": log_weights}.items():
            if given is not None and np.shape(given) != shape[:-1]:
                raise InputError(f"{name[:-2]} must have the shape {shape[:-1]}")
            values |= {} if given is None else {name: np.asarray(given)}
        chains = {name: each if len(shape) == 3 else each[None] for name, each in values.items()}
        return verify_draws(
            chains,
            model=self.exact,
            tolerance=tolerance,
            margin=margin,
            seed=seed,
            progress=progress or silent,
        )

"""A model as a sampler takes it: a function of one vector of unconstrained numbers."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Points, as_rows, from_rows, repeated
from validation.targets.target import Target, ValueAndGradient

_SCATTERED = 64


class VectorDensity:
    """The vector has each variable's numbers under the language's own transform, end to end."""

    def __init__(self, target: Target) -> None:
        if discrete := [name for name, each in target.variables.items() if each.discrete]:
            raise InputError(f"{discrete[0]} is discrete, so it has no unconstrained scale")
        assert target.transform
        self.target, self._transform = target, target.transform
        self._parts = {name: FreeVariable(v.shape) for name, v in self._transform.start.items()}
        self.size = sum(part.size for part in self._parts.values())

    def points(self, rows: Array) -> Points:
        with quiet():
            return self._transform.constrained(from_rows(rows, self._parts))

    def rows(self, points: Points) -> Array:
        with quiet():
            free = self._transform.unconstrained({n: np.asarray(points[n]) for n in self._parts})
        return as_rows({name: free[name] for name in self._parts})

    @np.errstate(all="ignore")
    def _values(self, rows: Array) -> Array:
        free = from_rows(rows, self._parts)
        logs = self.target.log_density(self._transform.constrained(free))
        return np.fmax(logs + self._transform.log_jacobian(free), -np.inf)

    @cached_property
    def start(self) -> Array:
        """The language's own start, or if that has no density, the first point near it that has."""
        own = as_rows(repeated(self._transform.start, 1))
        if np.isfinite(self._values(own)[0]):
            return np.asarray(own[0])
        rows = self.rows(self.target.scatter(_SCATTERED, np.random.default_rng(0)))
        if not (usable := np.isfinite(self._values(rows))).any():
            raise InputError("the model's density is zero at every point tried")
        return np.asarray(rows[usable.argmax()])

    @cached_property
    def _compiled(self) -> ValueAndGradient | None:
        return self.target.unconstrained_gradient()

    def _by_differences(self, x: Array) -> tuple[float, Array]:
        steps = np.diag(np.cbrt(self.target.epsilon) * np.maximum(np.abs(x), 1))
        logs = self._values(np.vstack([x, x + steps, x - steps]))
        with np.errstate(invalid="ignore"):
            return logs[0], np.subtract(*np.split(logs[1:], 2)) / (2 * np.diag(steps))

    def value_and_gradient(self, x: Array) -> tuple[float, Array]:
        value, gradient = (self._compiled or self._by_differences)(x)
        return (float(value), gradient) if value > -np.inf else (-np.inf, np.zeros(self.size))

    def value(self, x: Array) -> float:
        return self.value_and_gradient(x)[0] if self._compiled else float(self._values(x[None])[0])

    @property
    def traceable(self) -> Callable[[Any], Any]:
        """The log density for JAX. Each use turns on 64 bits, which may have been turned off."""
        try:
            import jax
        except ImportError as error:
            raise InputError("JAX is needed: pip install 'twinbayes[numpyro]'") from error

        # Single precision would be an error of the sampler's, which the tests could find.
        jax.config.update("jax_enable_x64", True)
        return self._for_jax

    @cached_property
    def _for_jax(self) -> Callable[[Any], Any]:
        """A language that JAX cannot trace is called back, with its own gradient."""
        import jax

        if own := self.target.jax_log_density():
            return own
        types = [jax.ShapeDtypeStruct(shape, float) for shape in ((), (self.size,))]

        def both(x: Any) -> Any:
            return jax.pure_callback(
                lambda at: [*map(np.asarray, self.value_and_gradient(np.array(at, float)))],
                types,
                x,
                vmap_method="sequential",
            )

        def with_derivative(points: tuple[Any], moves: tuple[Any]) -> tuple[Any, Any]:
            value, gradient = both(*points)
            return value, gradient @ moves[0]

        function = jax.custom_jvp(lambda x: both(x)[0])
        function.defjvp(with_derivative)
        return function

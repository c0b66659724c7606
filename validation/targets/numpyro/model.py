"""A NumPyro model with its arguments, run in double precision at given values."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers, validation_enabled

from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable, Points
from validation.targets.numpyro import supports
from validation.targets.numpyro.batched import BatchedProgram
from validation.targets.numpyro.supports import Site, following, is_free, is_random, moves

type Values = Mapping[str, Any]

# A compiled program takes about this many numbers at a time, and at most so many points.
_BLOCK_NUMBERS, _LARGEST_BLOCK = 50_000, 256


class _DataAsArrays(handlers.Messenger):  # type: ignore[misc]
    """Makes JAX arrays of the observed data, so that they can be compared with a traced bound."""

    def process_message(self, site: Site) -> None:
        if is_random(site) and site["is_observed"]:
            value = site["value"]
            # A copy, for the reason that `_widened` gives.
            site["value"] = jnp.asarray(value.copy() if isinstance(value, np.ndarray) else value)


class NumPyroModel:
    """The model's function and its sites. Run it only under ``jax.enable_x64()``, or `batched`.

    Attributes
    ----------
    rounded
        Whether any argument had lost digits to single precision.
    origin
        The sites where all unconstrained numbers are 0.
    start, held
        The values there of the free variables: those that are kept, and those `left_out`.
    declared
        Every random variable, free or observed.
    irregularities
        The kind of each term that may not integrate to 1.
    """

    def __init__(
        self,
        function: Callable[..., object],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        left_out: Collection[str] = (),
    ) -> None:
        self.function, self._given, self.held = function, (args, kwargs), dict[str, Array]()
        self.declared, self.irregularities = dict[str, FreeVariable](), dict[str, str]()
        with jax.enable_x64():
            self.arguments, self.rounded = _widened(self._given)
            # The origin may be no valid point: a scale with a Normal prior is 0 there.
            with validation_enabled(False):
                self.origin = self.sites(supports.origin)
            free = {
                n: np.asarray(site["value"]) for n, site in self.origin.items() if is_free(site)
            }
            if not any(value.size for value in free.values()):
                raise InputError("the NumPyro model has no unobserved sample site")
            following(free, self._declare)
        self.start = {name: value for name, value in free.items() if name not in left_out}
        self.held = {name: free[name] for name in left_out}
        self.cost = sum(each.size for name, each in self.declared.items() if name not in left_out)

    def _declare(self, point: Values) -> None:
        for name, site in self.at(point).items():
            # Observing a function of the variables, such as a residual, only adds a term.
            if is_random(site) and (is_free(site) or not moves(site["value"])):
                self.declared[name] = supports.variable_of(site)
                if kind := supports.irregularity(site):
                    self.irregularities[name] = kind
            elif site["type"] == "sample":
                self.irregularities[name] = "factor"

    def __reduce__(self) -> tuple[Callable[..., "NumPyroModel"], tuple[object, ...]]:
        # JAX would read its arrays back in single precision.
        return NumPyroModel, (self.function, *self._given, [*self.held])

    def without(self, names: Collection[str]) -> "NumPyroModel":
        return NumPyroModel(self.function, *self._given, [*self.held, *sorted(names)])

    def __call__(self, arguments: Any = None) -> None:
        args, kwargs = arguments or self.arguments
        _DataAsArrays(self.function)(*args, **kwargs)

    def sites(
        self, choose: Callable[[Site], Any], seed: Any = None, arguments: Any = None
    ) -> dict[str, Site]:
        """Run the model. `choose` gives a random variable's value, or None to keep its data.

        With a seed it may call `prng_key`, which differs even between the steps of a `scan`.
        """

        def value_of(site: Site) -> Any:
            value = self.held.get(site["name"])
            value = choose(site) if value is None and is_random(site) else value
            # A `scan` indexes the values with a traced number, which NumPy's arrays refuse.
            return None if value is None else jnp.asarray(value)

        chosen = handlers.substitute(self, substitute_fn=value_of)
        seeded = chosen if seed is None else handlers.seed(chosen, jax.random.key(seed))
        return handlers.trace(seeded).get_trace(arguments)

    def at(self, values: Values, arguments: Any = None) -> dict[str, Site]:
        return self.sites(lambda site: values.get(site["name"]), arguments=arguments)

    def batched(
        self,
        function: Callable[..., Any],
        *,
        often: bool = True,
        alone: bool = False,
        random: bool = False,
    ) -> Callable[..., Any]:
        """Map a function of a point, and of any further arrays, over their first axis.

        `often` says whether it will be called many times, and `alone` whether on single points.
        A `random` function makes draws from a seed, and any generator may make them.
        """
        block = 1 if alone else int(np.clip(_BLOCK_NUMBERS // self.cost, 1, _LARGEST_BLOCK))
        mapped = BatchedProgram(function, block, often=often, random=random)

        @np.errstate(invalid="ignore")
        def call(points: Points, *others: Any) -> Any:
            # An integer may serve the model as an index.
            types = {name: like.dtype for name, like in self.start.items() if name in points}
            return mapped({n: np.asarray(points[n], kind) for n, kind in types.items()}, *others)

        return call


def _widened(arguments: Any) -> tuple[Any, bool]:
    """Give the arguments 64 bits, and say whether any had been rounded to fewer.

    NumPy's arrays are copied: JAX remembers the precision in which it first compiled one, and that
    would carry over between the user's own runs and ours.
    """
    rounded = []

    def widen(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray | np.number | jax.Array):
            return leaf
        kind = getattr(leaf.dtype, "kind", "")
        if kind not in ("f", "i", "u") or leaf.dtype.itemsize == 8:
            return leaf.copy() if isinstance(leaf, np.ndarray) else leaf
        values = np.asarray(leaf)
        wide = values.astype(float if kind == "f" else int)
        # 0.5 and 28 lost nothing, but 0.1 no longer reads as it was typed.
        rounded.append(kind == "f" and np.any(np.abs(wide - values.astype(str).astype(float)) > 0))
        return jnp.asarray(wide) if isinstance(leaf, jax.Array) else wide[()]

    return jax.tree.map(widen, arguments), any(rounded)

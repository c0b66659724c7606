"""A claimed Gibbs update: a user's function from the other variables' values to a distribution."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analytic.probing.lines import Variables
from analytic.spec import Array, Frozen, InputError
from analytic.spec.density import Point, Points, count_of, take
from validation.checks.claims import require_same_kind
from validation.checks.methods.by_table import ClaimedTable
from validation.checks.user_function import UserFunction, overflows
from validation.mcmc.marginals import Marginal


@dataclass(frozen=True)
class Fault:
    """Why there is no distribution at a state. `numerical` if lost digits may be why."""

    detail: str
    numerical: bool = True


class Update:
    """The claimed conditional of `name`, in a model with these `variables`."""

    def __init__(
        self, name: str, function: Callable[[Point], Frozen | Array], variables: Variables
    ) -> None:
        self.name, self.variables = name, variables
        others = {other: variable for other, variable in variables.items() if other != name}
        self._call = UserFunction(f"the conditional of {name!r}", function, others)
        self.others = self._call.argument

    def overflows_at(self, state: Point) -> bool:
        return overflows(lambda: self._call.function(self.others(state)))

    def variables_read(self, points: Points) -> set[str]:
        """Return the names that the function looks up. If it fails everywhere, it is bad input."""
        results = [self._call(take(points, row)) for row in range(count_of(points))]
        errors = list[InputError]()
        for returned in results:
            try:
                if isinstance(returned, Exception):
                    raise self._call.failure(returned) from returned
                self._claim(returned)
                break
            except InputError as error:
                errors.append(error)
        if errors and len(errors) == len(results):
            raise errors[0]
        return self._call.read

    def at(self, state: Point) -> Marginal | ClaimedTable | Fault:
        returned = self._call(state)
        if isinstance(returned, Exception):
            return Fault(f"it fails with {returned!r}")
        try:
            return self._claim(returned)
        except InputError as error:
            # Rounding can make a matrix singular, but cannot change a shape.
            return Fault(str(error), numerical=isinstance(error.__context__, np.linalg.LinAlgError))

    @np.errstate(all="ignore")
    def _claim(self, returned: Frozen | Array) -> Marginal | ClaimedTable | Fault:
        variable = self.variables[self.name]
        if variable.discrete and isinstance(returned, np.ndarray | list | tuple):
            return self._table(returned)
        if fault := _impossible(returned):
            return fault
        claim = Marginal.of(self.name, returned, variable.shape)
        require_same_kind(claim, discrete=variable.discrete)
        if claim.family == "bernoulli" and all(
            map(np.array_equal, claim.bounds(), variable.bounds)
        ):
            # As a table, a probability that rounds to 1 rules nothing out.
            return self._table(np.stack([claim.scipy.pmf(0), claim.scipy.pmf(1)], axis=-1))
        return claim

    def _table(self, returned: object) -> ClaimedTable | Fault:
        try:
            given = np.asarray(returned, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"the probabilities of {self.name!r} must be numbers") from None
        table = ClaimedTable.of(self.name, self.variables[self.name], given)
        return table if np.isfinite(given).all() else Fault("its probabilities are not finite")

    def drawn(self, state: Point, rng: np.random.Generator) -> Point:
        """Return a new value of the variable, unless there is no distribution at this state."""
        claim, shape = self.at(state), self.variables[self.name].shape
        if isinstance(claim, Fault):
            return {}
        with np.errstate(all="ignore"):
            value = claim.draw(1, rng) if isinstance(claim, ClaimedTable) else claim.draw(rng)
        return {self.name: np.reshape(value, shape)} if np.isfinite(value).all() else {}


def _impossible(dist: Frozen) -> Fault | None:
    """SciPy freezes a distribution with any parameters, and only its support shows the fault."""
    if not (hasattr(dist, "dist") or hasattr(dist, "icdf")):
        matrices = (getattr(dist, key, 0.0) for key in ("mean", "loc", "alpha"))
        finite = all(np.isfinite(v).all() for v in matrices if isinstance(v, np.ndarray))
        return None if finite else Fault("its parameters are not finite")
    if isinstance(dist, type) or not np.isnan(dist.support()).any():
        return None
    given = [*getattr(dist, "args", ()), *getattr(dist, "kwds", {}).values()]
    if any(np.isnan(value).any() for value in given):
        return Fault("some of its parameters are NaN")
    lost = any(np.any(np.isinf(value) | np.equal(value, 0)) for value in given)
    return Fault("its parameters are impossible", numerical=lost or not given)

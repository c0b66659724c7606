"""What `derive` returns."""

from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from analytic.distributions.base import Distribution
from analytic.spec import Array, Frozen, InputError, require_known
from analytic.spec.density import FreeVariable
from analytic.spec.limits import STORED_DRAWS
from twinbayes._public import public
from validation.checks.methods.derived import Derived, listed
from validation.core.files import Destination
from validation.core.settings import Settings
from validation.output import as_json, derivation


class ExactPosterior:
    """What `derive` found. Print it, or show it in Jupyter, to read the formulas."""

    def __init__(self, derived: Derived) -> None:
        self._derived, self._written = derived, derived.target.written()

    @property
    def method(self) -> Literal["exact", "quadrature", "qmc", "partial"]:
        """``exact`` means closed forms and finite sums only."""
        return self._derived.method

    @cached_property
    def marginals(self) -> dict[str, Distribution]:
        """For each solved variable, ``mean()``, ``std()``, ``cdf(x)``, ``pdf(x)`` and ``ppf(q)``.

        They go entry by entry, in the variable's shape. A Deterministic is here if it is linear in
        Normal variables, as a non-centred effect is.
        """
        return self._derived.marginals | self._derived.linear_marginals

    @cached_property
    def closed_forms(self) -> dict[str, Frozen]:
        """A SciPy distribution for each variable whose marginal posterior has one.

        A table of Dirichlet rows gets a list of them.
        """
        frozen = {name: form.freeze() for name, form in self._derived.forms.items()}
        return {name: dist for name, dist in frozen.items() if dist is not None}

    @property
    def log_evidence(self) -> float | None:
        """The log integral of the density as written, or None if the result is partial."""
        return self._derived.log_evidence

    @property
    def error(self) -> float | None:
        """Covers the log evidence, and each mean and sd in posterior sds. None if all is exact."""
        return self._derived.error

    @property
    def stopped(self) -> list[str]:
        """For a partial result, each group that is not solved, and why."""
        return self._derived.obstacles

    @property
    def notes(self) -> list[str]:
        """What a reader should know, such as that the log evidence rests on a flat prior."""
        return list(self._derived.notes)

    @public
    def conditional(self, name: str, given: Mapping[str, ArrayLike]) -> Frozen:
        """Return the distribution of one variable, given a value for each of the others.

        This works for a partial result too. Barren variables may be left out.
        A discrete scalar gets a table of its masses.
        """
        derived = self._derived
        if not isinstance(name, str):
            raise InputError(f"name must be a variable's name, not {type(name).__name__}")
        require_known("variable", [name], derived.target.variables)
        if not isinstance(given, Mapping):
            raise InputError("given must be a dict from the other variables' names to their values")
        require_known(
            "variable", given, {*derived.target.variables, *derived.target.derived_shapes}
        )
        posterior = derived.core
        barren = derived.target.variables.keys() - posterior.model.variables.keys()
        if derived.with_barren and not barren.isdisjoint({name, *given}):
            posterior = derived.with_barren
        variables = posterior.model.variables
        others = {other: variable for other, variable in variables.items() if other != name}
        if missing := [other for other in others if other not in given]:
            raise InputError(f"the conditional of {name!r} needs a value for {listed(missing)}")
        values = {other: _value(other, given[other], v) for other, v in others.items()}
        form = posterior.conditional(name, values) if name in variables else None
        dist = form and form.freeze()
        if dist is None:
            raise InputError(f"no distribution of a known family was found for {name!r} there")
        return dist

    @public
    def sample(self, draws: int = 4000, seed: int = Settings.seed) -> dict[str, Array]:
        """Return independent draws of each variable and Deterministic, on a first axis.

        For a partial result, they are of the solved variables only.
        """
        if isinstance(draws, bool) or not isinstance(draws, Integral) or draws < 1:
            raise InputError("draws must be a whole number of 1 or more")
        derived = self._derived
        if not derived.core.homes:
            raise InputError(
                f"no variable was solved, so there is nothing to draw. {self.stopped[0]}"
            )
        sizes = [variable.size for variable in derived.target.variables.values()]
        STORED_DRAWS.enforce(draws * sum(sizes), "sample")
        return derived.draw(draws, Settings(seed=seed).rng())

    @public
    def write_json(self, path: Destination) -> None:
        """Write the method, the evidence, and each variable's parameters, mean and sd."""
        as_json.write(derivation.document(self._derived), path)

    @public
    def write_report(self, path: Destination) -> None:
        """Write one HTML file that needs no network."""
        from validation.output.report import write_page

        write_page(
            f"{self.method} posterior", [derivation.html(self._derived, self._written)], path
        )

    def __repr__(self) -> str:
        return derivation.text(self._derived)

    def _repr_html_(self) -> str:
        return derivation.html(self._derived)

    def _repr_latex_(self) -> str:
        return derivation.latex(self._derived)


def _value(name: str, given: ArrayLike, variable: FreeVariable) -> Array:
    shape, (low, high) = variable.shape, variable.bounds
    try:
        value = np.broadcast_to(np.asarray(given, dtype=float), shape)
    except (TypeError, ValueError):
        raise InputError(f"the value of {name!r} must be numbers of shape {shape}") from None
    if not np.isfinite(value).all():
        raise InputError(f"the value of {name!r} must be finite")
    if variable.discrete and np.any(value != np.round(value)):
        raise InputError(f"the value of {name!r} must be whole numbers")
    if np.any(outside := (value < low) | (value > high)):
        ends = f"{low[outside][0]:g} to {high[outside][0]:g}"
        raise InputError(f"the value of {name!r} must be from {ends}, not {value[outside][0]:g}")
    return value

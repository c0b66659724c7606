"""What `derive` returns."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from analytic.derivation.functions.marginals import FunctionMarginal
from analytic.distributions.base import Distribution
from analytic.numerics.quiet import quiet
from analytic.probing.effort import Effort
from analytic.spec import Array, Frozen, InputError, require_known
from analytic.spec.density import FreeVariable
from analytic.spec.limits import STORED_DRAWS
from twinbayes._public import public
from twinbayes.progress import progress_bar
from validation import output
from validation.checks.methods.derived import Derived, listed
from validation.checks.methods.functions import marginal_of
from validation.checks.methods.leave_one_out import pointwise_loo
from validation.core.files import Destination
from validation.core.labels import Names
from validation.core.settings import Settings
from validation.core.subject import Subject
from validation.output import as_json, derivation
from validation.output.parameters import chosen
from validation.result import PlotOptions
from validation.targets.target import Target
from validation.targets.written import Written

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDData
    from matplotlib.axes import Axes
    from pandas import DataFrame
    from xarray import DataTree

    from twinbayes.derivations.symbolic import DerivedFormulas, EvidenceFormula, Formulas
    from validation.output.plotting.style import Colours

type Function = Callable[[Mapping[str, Array]], ArrayLike]

_PICKLED = ("method", "log_evidence", "error", "stopped", "notes")


class ExactPosterior:
    """What `derive` found. Print it, or show it in Jupyter, to read the formulas.

    A pickle holds the printed result, the method, the evidence and the model. Anything else is
    derived again when it is first asked for.
    """

    def __init__(self, derived: Derived) -> None:
        vars(self).update(
            _derived=derived, target=derived.target, _written=derived.target.written()
        )
        effort = derived.core.whole.effort
        self._options = {"tolerance": effort.tolerance, "scale": effort.scale}

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        kept = {name: getattr(self, name) for name in _PICKLED}
        model = vars(self).get("_model") or cloudpickle.dumps(self.target)
        return kept | {"_options": self._options, "_model": model, "_text": repr(self)}

    @cached_property
    def target(self) -> Target:
        """The model as it was, in a form that every call takes."""
        target: Target = pickle.loads(vars(self)["_model"])
        return target

    @cached_property
    def _derived(self) -> Derived:
        with quiet():
            return Derived.of(self.target, self._effort)

    @property
    def _effort(self) -> Effort:
        return Effort(tolerance=self._options["tolerance"], scale=self._options["scale"])

    @cached_property
    def _written(self) -> Written:
        return self.target.written()

    @cached_property
    def _subject(self) -> Subject:
        with quiet():
            return output.posterior.subject_of(self._derived, self._written)

    @cached_property
    def method(self) -> Literal["exact", "quadrature", "qmc", "partial"]:
        """``exact`` means closed forms and finite sums only."""
        return self._derived.method

    @cached_property
    def marginals(self) -> dict[str, Distribution]:
        """The distribution of each solved variable and each Deterministic, entry by entry.

        It has SciPy's ``mean``, ``std``, ``var``, ``median``, ``interval``, ``cdf``, ``sf``,
        ``ppf``, ``pdf``, ``logpdf`` and ``rvs``.
        """
        with quiet():
            return derivation.marginals(self._derived)

    @property
    def errors(self) -> dict[str, float]:
        """For each of `marginals`, what covers its means and sds, in sds. 0 means exact."""
        return {name: self._derived.error_of(name) or 0.0 for name in self.marginals}

    def _of(self, function: Function) -> FunctionMarginal:
        if not callable(function):
            raise InputError('give a function of a batch, such as lambda v: v["b"] > v["a"]')
        self._require_a_solved_variable()
        with quiet():
            return marginal_of(self.target, self._derived.core, function)

    @public
    def marginal_of(self, function: Function) -> tuple[Distribution, float]:
        """Return the distribution of a function of the variables, and its error as in `errors`.

        The function takes a batch as `sample` returns it, and gives a value for each draw.
        """
        found = self._of(function)
        return found.distribution, found.error or 0.0

    @public
    def expect(self, function: Function) -> float | Array:
        """Return the posterior mean of a function, as `marginal_of` takes it, or NaN."""
        mean = self._of(function).distribution.mean()
        return mean if np.ndim(mean) else float(mean)

    @cached_property
    def closed_forms(self) -> dict[str, Frozen]:
        """A SciPy distribution for each variable whose marginal posterior has one.

        A table of Dirichlet rows gets a list of them.
        """
        frozen = {name: form.freeze() for name, form in self._derived.forms.items()}
        return {name: dist for name, dist in frozen.items() if dist is not None}

    @cached_property
    def _in_symbols(self) -> "DerivedFormulas":
        from twinbayes.derivations.symbolic import DerivedFormulas

        with quiet():
            return DerivedFormulas(self._derived)

    @property
    def formulas(self) -> "Formulas":
        """Each marginal posterior that has a formula in a PyMC model's own symbols."""
        return self._in_symbols.marginals

    @property
    def conditional_formulas(self) -> "Formulas":
        """The same for the full conditionals, in which the other variables are symbols too."""
        return self._in_symbols.conditionals

    @property
    def evidence_formula(self) -> "EvidenceFormula | None":
        """The log evidence in symbols, if every variable can be integrated out in turn."""
        return self._in_symbols.evidence

    def formulas_text(self) -> str:
        """Return all those formulas under their headings, as ``--formulas`` prints them."""
        return self._in_symbols.text()

    @property
    def _formulas_asked_for(self) -> str:
        """The formulas as HTML if they have been derived, which takes SymPy and a moment."""
        return self._in_symbols.html() if "_in_symbols" in vars(self) else ""

    @cached_property
    def log_evidence(self) -> float | None:
        """The log integral of the density as written, or None if the result is partial."""
        return self._derived.log_evidence

    @cached_property
    def error(self) -> float | None:
        """Covers the log evidence, and the variables' means and sds in sds. None if exact."""
        return self._derived.error

    @cached_property
    def stopped(self) -> list[str]:
        """For a partial result, each group that is not solved, and why."""
        return self._derived.obstacles

    @cached_property
    def notes(self) -> list[str]:
        """What a reader should know, such as that the log evidence rests on a flat prior."""
        return list(self._derived.notes)

    @property
    def irregularities(self) -> str:
        """What may leave the evidence with an arbitrary constant, such as a flat prior; or ""."""
        with quiet():
            return self._derived.irregularities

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
        joint = derived.core
        barren = derived.target.variables.keys() - joint.model.variables.keys()
        if derived.with_barren and not barren.isdisjoint({name, *given}):
            joint = derived.with_barren
        variables = joint.model.variables
        others = {other: variable for other, variable in variables.items() if other != name}
        if missing := [other for other in others if other not in given]:
            raise InputError(f"the conditional of {name!r} needs a value for {listed(missing)}")
        values = {other: _value(other, given[other], v) for other, v in others.items()}
        form = joint.conditional(name, values) if name in variables else None
        dist = form and form.freeze()
        if dist is None:
            raise InputError(f"no distribution of a known family was found for {name!r} there")
        return dist

    @public
    def sample(self, draws: int = 4000, seed: int = Settings.seed) -> dict[str, Array]:
        """Return independent draws of each variable and Deterministic, on a first axis.

        For a partial result, they are of the solved variables only.
        """
        self._require_room(draws)
        return self._derived.draw(draws, Settings(seed=seed).rng())

    def _require_a_solved_variable(self) -> None:
        if not self._derived.core.groups_of:
            raise InputError(
                f"no variable was solved, so there is nothing to draw. {self.stopped[0]}"
            )

    def _require_room(self, draws: int, further: int = 0) -> None:
        if isinstance(draws, bool) or not isinstance(draws, Integral) or draws < 1:
            raise InputError("draws must be a whole number of 1 or more")
        self._require_a_solved_variable()
        sizes = [variable.size for variable in self.target.variables.values()]
        STORED_DRAWS.enforce(draws * (sum(sizes) + further), "sample")

    @public
    def to_datatree(self, draws: int = 4000, seed: int = Settings.seed) -> "DataTree":
        """Return independent draws for ArviZ, with the model's coords.

        Beside the posterior it has the observed data, their predictive, the log likelihood and the
        log prior, as far as the language tells them apart. Stan's log likelihood is ``log_lik``.
        """
        self._require_room(draws, sum(2 * each.data.size for each in self.target.observed.values()))
        with quiet():
            return output.netcdf.of_posterior(self._derived, draws, Settings(seed=seed).rng())

    @public
    def loo(self) -> "ELPDData":
        """Return exact leave-one-out cross-validation, as ArviZ's ``ELPDData``.

        ``elpd_i`` has each observation's log density given the others, and ``error_i`` its error.
        """
        return self._loo

    @cached_property
    def _loo(self) -> "ELPDData":
        with quiet(), progress_bar() as progress:
            found = pointwise_loo(self._derived, replace(self._effort, progress=progress))
        return output.loo.elpd_data(self.target, *found)

    def table(self) -> "DataFrame":
        """Return a row for each entry: its mean, sd, three quantiles, and their `errors`."""
        with quiet():
            return output.posterior.frame(self._derived)

    @public
    def write_table(self, path: Destination, *, parameters: Names = None) -> None:
        """Write the table as ``.tex``, ``.md`` or ``.csv``: all, or the `parameters` named."""
        with quiet():
            output.posterior.write_table(self._derived, self._subject, path, parameters)

    @public
    def plot(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot an entry's posterior and any proper prior, or a whole vector's intervals.

        It takes the `ax` to draw on, `colours`, and whether to set a `title`.
        """
        kind = "forest" if name and len(chosen(self._subject, name)) > 1 else "posterior"
        return output.draw(self._subject, kind, name, None, **options)

    @public
    def write_plots(
        self,
        folder: Destination,
        format: str = "png",
        *,
        parameters: Names = None,
        size: Sequence[float] | None = None,
        colours: "Colours" = None,
        named: bool = False,
    ) -> list[Path]:
        """Write the figures and return their paths, as `Result.write_plots` does."""
        return output.write_plots(self._subject, parameters, folder, format, size, colours, named)

    @public
    def write_trace(self, path: Destination) -> None:
        """Write `to_datatree` as netCDF."""
        output.netcdf.write(self.to_datatree(), path)

    @public
    def write_json(self, path: Destination) -> None:
        """Write the method, the evidence, and each variable's parameters, mean and sd."""
        as_json.write(derivation.document(self._derived), path)

    @public
    def write_report(
        self, path: Destination, *, parameters: Names = None, formulas: bool = False
    ) -> None:
        """Write one HTML file that needs no network, with figures of the `parameters` if named.

        It has the formulas if they are asked for here, or have been before.
        """
        with quiet():
            symbolic = self._in_symbols.html() if formulas else self._formulas_asked_for
            output.posterior.write_report(self._derived, self._subject, path, parameters, symbolic)

    def __repr__(self) -> str:
        with quiet():
            return vars(self).get("_text") or derivation.text(self._derived)

    def _repr_html_(self) -> str:
        return derivation.html(self._derived) + self._formulas_asked_for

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

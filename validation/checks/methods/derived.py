"""The derived posterior of a user's model, with its barren variables and its named functions.

A barren variable is unobserved and has nothing observed that depends on it, so it integrates to 1.
`Derived` is what `derive` and the checks of draws rest on. It also says in words how each variable
was solved, and what a reader should beware of.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analytic.derivation.functions.marginals import FunctionMarginal
from analytic.derivation.posterior import JointPosterior, Method, method_of, total_error
from analytic.derivation.rules.search import has_a_table
from analytic.derivation.solution import Solution
from analytic.derivation.solve import Unsolved
from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm
from analytic.probing.effort import Effort, full_effort
from analytic.probing.starts import NO_START
from analytic.probing.support import Bound
from analytic.spec import Array, InputError
from analytic.spec.density import Points, joined, repeated
from validation.checks.methods.functions import named_marginals
from validation.core.draws import Draws
from validation.core.settings import Progress
from validation.targets.target import Target

#: For a derivation that nobody asked for: at most some ten seconds of a PyMC model's density.
BOUNDED_EFFORT = 2e8
# So many barren variables share one such effort. Any further ones get as much as they do.
_SHARING = 4
# Simulating so many draws, one at a time, takes longer than deriving the barren variables.
_MANY_DRAWS = 10_000
# Scattered points from which a derivation starts, and draws at which a missed mode is looked for.
_HINTS, _WITNESSES = 64, 1_000
_BOUNDS_NOTED = 8
# A CDF gets a note if a fine and a coarse quadrature rule differ by more than this in it.
_ROUGH = 1e-3
# An angle with this much more density near pi than at 0 is split between the two ends of its turn.
_AT_THE_SEAM, _BESIDE_THE_SEAM = 1e-3, 1e-6


def posterior_of(
    target: Target, effort: Effort, wanted: Collection[str] = (), witnesses: Points | None = None
) -> JointPosterior:
    """Derive the groups of the `wanted` variables, or else all.

    `witnesses` are points at which an earlier derivation missed some mass.
    """
    for name, variable in target.variables.items():
        if any(np.isfinite(atom).any() for atom in variable.atoms):
            raise InputError(f"{name} has a point mass, so its posterior has no density")
    hints = target.scatter(_HINTS, np.random.default_rng(0))
    try:
        return JointPosterior.of(
            target, joined(hints, witnesses) if witnesses else hints, effort, wanted
        )
    except InputError as error:
        if error.code == NO_START:
            error.advice = target.start_advice
        raise


def some_draws(draws: Draws, names: Collection[str], count: int) -> Points:
    """Return points from all along the chains, from each chain in turn."""
    chains, length = draws.shape
    spots = np.arange(count) % chains, np.linspace(0, length - 1, count).astype(int)
    return {name: draws.values[name][spots].astype(float) for name in names}


def _if_derived(
    target: Target, effort: Effort, wanted: Collection[str] = ()
) -> JointPosterior | None:
    """Derive a model with barren variables. They integrate to 1, so they justify no refusal."""
    try:
        return posterior_of(target, effort, wanted)
    except InputError:
        return None


def _descendants(target: Target, names: Collection[str]) -> set[str]:
    """Return these variables, and those whose priors read them, directly or through others."""
    found, priors = set(names), [factor for factor in target.factors if factor.variable]
    while new := {f.variable for f in priors if f.variable and f.reads & found} - found:
        found |= new
    return found


def _derived_together(
    target: Target, core: JointPosterior, barren: Collection[str], effort: Effort
) -> dict[str, JointPosterior | None]:
    """Return one posterior for a network's barren nodes, unless it is less exact than `core`."""
    nodes = [n for n in barren if target.variables[n].discrete and has_a_table(target.variables[n])]
    found = _if_derived(target.without_barren(nodes), effort) if len(nodes) > _SHARING else None
    return dict.fromkeys(nodes, found) if found and found.method == core.method != "partial" else {}


@dataclass(frozen=True, eq=False)
class Derived:
    """A posterior in parts. `core` leaves out the barren variables, which would hide closed forms.

    Each of those is derived with its own ancestors, in `of_barren`, so none can obstruct another.
    One that descends from the core is a prediction, which can be simulated from the core's draws
    instead. Any other is independent of the data, and its marginal is a result like the core's.
    """

    target: Target
    core: JointPosterior
    of_barren: Mapping[str, JointPosterior]

    @classmethod
    def of(
        cls, target: Target, effort: Effort | None = None, witnesses: Points | None = None
    ) -> "Derived":
        """The limit on `effort` is set here, from its scale and the size of the data."""
        # Without data every variable is barren, and those without a parent take the lead.
        roots = {each.variable for each in target.factors if each.reads == {each.variable}}
        without_data = target.barren() == target.variables.keys()
        kept = [name for name in target.variables if name in roots and without_data]
        needed, effort = target.without_barren(kept), effort or Effort()
        core = posterior_of(
            needed, replace(effort, most=effort.scale * full_effort(needed)), (), witnesses
        )
        barren = [name for name in target.variables if name not in core.model.variables]
        share = effort.scale / np.clip(len(barren), 1, _SHARING)
        bounded = replace(effort, most=share * BOUNDED_EFFORT, sampling=False)
        predictions = _descendants(target, core.model.variables)
        together = replace(bounded, most=_SHARING * bounded.most)
        found = _derived_together(target, core, barren, together)
        for name in (name for name in barren if name not in found):
            model = target.without_barren([name])
            # A derivation uses up its effort, so each gets a copy.
            own = (
                replace(bounded)
                if name in predictions
                else replace(effort, most=share * full_effort(model))
            )
            found[name] = _if_derived(model, own, [name])
        return cls(target, core, {name: each for name, each in found.items() if each})

    def witnessed(self, draws: Draws, progress: Progress) -> "Derived":
        """Derive again if the draws show a mode that was missed, so that they are not blamed."""
        held = self.core.model.variables.keys() & draws.values.keys()
        missed = self.core.missed(some_draws(draws, held, _WITNESSES))
        return Derived.of(self.target, Effort(progress=progress), missed) if missed else self

    def _groups_of(self, name: str) -> list[Solution]:
        return self.sources[name].groups_of[name] if name in self.sources else self.core.solved

    def sampling_error(self, name: str) -> float:
        """How far quasi-Monte Carlo may have left a variable's or a function's moments off."""
        return total_error([g for g in self._groups_of(name) if g.sampled or g.rule_error]) or 0.0

    def cdf_error(self, name: str) -> float:
        """The same for its CDF, since a step converges more slowly than a moment."""
        return max([self.sampling_error(name), *(g.cdf_error(name) for g in self._groups_of(name))])

    @cached_property
    def with_barren(self) -> JointPosterior | None:
        """The posterior of all variables together, if some are barren."""
        effort = Effort(BOUNDED_EFFORT, sampling=False)
        return None if self.core.model is self.target else _if_derived(self.target, effort)

    @cached_property
    def sources(self) -> Mapping[str, JointPosterior]:
        """The posterior that each solved variable is taken from, in the model's order."""
        found = {name: self.of_barren.get(name, self.core) for name in self.target.variables}
        return {name: posterior for name, posterior in found.items() if name in posterior.groups_of}

    @cached_property
    def _groups(self) -> set[Solution]:
        return {group for name, source in self.sources.items() for group in source.groups_of[name]}

    @property
    def error(self) -> float | None:
        return total_error(self._groups)

    @cached_property
    def unsolved(self) -> list[Unsolved]:
        """The groups that make the result partial. An unsolved prediction is simulated instead."""
        predictions = _descendants(self.target, self.core.model.variables)
        return self.core.unsolved + [
            group
            for name, posterior in self.of_barren.items()
            for group in posterior.unsolved
            if name in group.part.variables and name not in predictions
        ]

    @property
    def log_evidence(self) -> float | None:
        return None if self.unsolved else self.core.log_evidence

    @property
    def method(self) -> Method:
        return "partial" if self.unsolved else method_of(self._groups)

    @property
    def marginals(self) -> dict[str, Distribution]:
        return {name: source.marginals[name] for name, source in self.sources.items()}

    @property
    def forms(self) -> dict[str, ClosedForm]:
        return {name: s.forms[name] for name, s in self.sources.items() if name in s.forms}

    @cached_property
    def functions(self) -> Mapping[str, FunctionMarginal]:
        """The marginals of the model's named functions, such as its Deterministics."""
        if self.core.unsolved or not self.target.derived_shapes:
            return {}
        return named_marginals(self.target, self.core)

    @property
    def function_marginals(self) -> dict[str, Distribution]:
        return {name: each.distribution for name, each in self.functions.items()}

    @cached_property
    def linear_marginals(self) -> dict[str, Distribution]:
        """The marginals of the named functions that need no sampling, and so have exact tails."""
        if self.core.unsolved or not self.target.derived_shapes:
            return {}
        found = named_marginals(self.target, self.core, sampling=False)
        return {name: each.distribution for name, each in found.items()}

    def error_of(self, name: str) -> float | None:
        """Covers the means and sds of a variable or a named function, in sds."""
        if name in self.sources:
            return total_error(self.sources[name].groups_of[name])
        return self.functions[name].error

    @property
    def complete(self) -> JointPosterior | None:
        """A posterior that solves every variable. Without one, the barren ones are simulated."""
        fullest = self.with_barren or self.core
        return fullest if fullest.groups_of.keys() == self.target.variables.keys() else None

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        source = (count >= _MANY_DRAWS and self.complete) or self.core
        points: Points = source.draw(count, rng)
        if not source.unsolved:
            points = self.target.with_barren(points, rng) if source is self.core else points
            points = {**points, **self.target.derived_values(points)}
        discrete = {name for name, variable in self.target.variables.items() if variable.discrete}
        return {
            n: np.array(values, dtype=int if n in discrete else None)
            for n, values in points.items()
        }

    def how(self, name: str) -> str:
        """Say in a few words how a variable was solved, or what is known of it."""
        if name in self.sources:
            how = "; ".join(
                dict.fromkeys(_how(g, name) for g in self.sources[name].groups_of[name])
            )
            if name in self.core.model.variables:
                return how
            return "predictive distribution" + ("" if how == "conjugate" else f": {how}")
        if name in self.target.derived_shapes:
            sampled = self.functions[name].sampled
            return "a function, by quasi-Monte Carlo" if sampled else "linear in normal variables"
        if name not in self.core.model.variables:
            return "nothing depends on it, so it integrates to 1; it is only simulated"
        for group in self.core.unsolved:
            if name in group.conditionals:
                return f"not solved; {_family(group.conditionals[name].family)} given the others"
        return "not solved"

    @property
    def sections(self) -> dict[str, list[str]]:
        """The variables by how they were solved, the integrated ones first.

        Blocks of one family and method share a section, and so do the groups.
        """
        sections: dict[str, list[str]] = {}
        names = [*self.target.variables, *self.functions]
        for name in sorted(names, key=lambda name: name not in self.integrated):
            groups = self.core.groups_of.get(name, ())
            words = "; ".join(dict.fromkeys(_block(group, name) for group in groups))
            barren = name in self.sources and not groups
            heading = "predictive distribution" if barren else words or self.how(name)
            sections.setdefault(heading, []).append(name)
        return sections

    @cached_property
    def integrated(self) -> set[str]:
        """The variables that were left to a sum or an integral: the hyperparameters."""
        return {name for group in self.core.solved for name in group.plan.left.variables}

    @property
    def obstacles(self) -> list[str]:
        """What stopped each group that is not solved."""
        reasons = (f"{listed(g.part.variables)}: {g.reason}" for g in self.unsolved)
        return list(dict.fromkeys(reasons))

    @cached_property
    def irregularities(self) -> str:
        """Name what may leave the density unnormalised, as in "a flat prior (mu)"."""
        terms = {**self.target.unnormalised}
        terms |= {b.name: "prior that is cut off" for b in self.core.bounds if self._cuts(b)}
        kinds = {kind: [n for n in terms if terms[n] == kind] for kind in terms.values()}
        return " and ".join(f"a {kind} ({listed(names)})" for kind, names in kinds.items())

    def _cuts(self, bound: Bound) -> bool:
        """Whether data cannot even be simulated beyond a bound, as with a negative scale."""
        inside = repeated({**self.target.start, **self.core.whole.base}, 1)
        beyond = inside | {bound.name: np.array(inside[bound.name], float)}
        beyond[bound.name].flat[bound.entry] = bound.at + bound.sign * (1 + abs(bound.at) / 100)
        rng, observed = np.random.default_rng(0), self.target.observed.values()

        def simulated(points: Points) -> bool:
            drawn = [each.simulate(points, np.arange(each.data.size), rng) for each in observed]
            return all(values is not None and np.isfinite(values).all() for values in drawn)

        return simulated(inside) and not simulated(beyond)

    @cached_property
    def notes(self) -> list[str]:
        blind = self.target.range_errors(repeated(self.target.start, 1)) is None
        notes = [
            f"the density is zero or undefined where {bound.name}"
            f"{f' (entry {bound.entry})' if self.target.variables[bound.name].shape else ''} is "
            f"{'above' if bound.sign > 0 else 'below'} {bound.at:.10g}, "
            "so that was taken as a bound"
            + ("; if overflow causes this, it is none" if blind and not bound.chosen else "")
            for bound in self.core.bounds[:_BOUNDS_NOTED]
        ]
        if more := len(self.core.bounds[_BOUNDS_NOTED:]):
            notes.append(f"{more} more bounds were found in the same way")
        notes += [
            f"the quantiles and density of {name} are rough, and its CDF may be off by "
            f"{roughness:.1g}: its conditional is narrower than the nodes are apart. "
            "Its mean, sd and draws are not affected"
            for name, marginal in (self.marginals | self.function_marginals).items()
            if (roughness := marginal.largest_cdf_error()) > _ROUGH
        ]
        notes += [
            f"{name} is given from -pi to pi and has mass at that seam, "
            "so its mean, sd and quantiles do not describe its direction or spread"
            for name, marginal in self.marginals.items()
            if self.target.variables[name].support == "circle"
            and np.any(marginal.pdf(np.pi - _BESIDE_THE_SEAM) > marginal.pdf(0) + _AT_THE_SEAM)
        ]
        if not self.core.unsolved and (
            lost := [
                n
                for n, shape in self.target.derived_shapes.items()
                if n not in self.functions and all(shape)
            ]
        ):
            notes.append(f"{listed(lost)} is undefined or infinite where the posterior has mass")
        if self.core.unsolved and self.target.derived_shapes:
            notes.append(f"{listed(self.target.derived_shapes)} needs the whole posterior")
        if (causes := self.irregularities) and not self.unsolved:
            notes.append(
                f"the model has {causes}, so its density may not be normalised; "
                "if it is not, the log evidence cannot be used in a Bayes factor"
            )
        return [*notes, *self.target.notes]


def listed(names: Collection[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join([*names][:most]) + more


def _family(name: str) -> str:
    return name.replace("_", " ")


def _block(group: Solution, name: str) -> str:
    """Return the heading of a variable's section: as `_how`, but naming no other variable."""
    if name in group.plan.left.variables:
        return _how(group, name)
    block = group.blocks[name]
    alone = not group.plan.left.variables and any(b is block for b in group.plan.levels[-1].blocks)
    return f"{_family(block.family)}{'' if alone else ' given the rest'} ({block.method})"


def _how(group: Solution, name: str) -> str:
    """Say how one group solved a variable, as in "normal mixture over tau".

    The plan's `left` variables are integrated numerically. Its `links` are Normal variables whose
    scale is integrated out in a second level, which makes them Student t.
    """
    left = group.plan.left.variables
    if name in left:
        integrated = "by quasi-Monte Carlo" if group.sampled else "by quadrature"
        return "by a sum over its values" if left[name].discrete else integrated
    family, method = _family(group.blocks[name].family), group.blocks[name].method
    if not group.blocks[name].exact:
        return method + (f", given {listed(left)}" if left else "")
    if name in group.plan.links:
        scales = [n for block in group.plan.levels[1].blocks for n in block.variables]
        how = f"Student t, with {listed(scales)} integrated out"
    elif len(group.plan.levels) == 2 and name not in group.plan.levels[0].variables:
        how = family
    elif len(group.plan.levels) == 2:
        how = f"{family}, with {listed(group.plan.links)} integrated out"
    else:
        how = family
    if left:
        mixed = "t" if name in group.plan.links else family
        how = f"{mixed} mixture over {listed(left)}"
    if how == family:
        return method
    return how if method == "conjugate" else f"{how} ({method})"

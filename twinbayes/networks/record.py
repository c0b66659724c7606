"""A fitted model as plain data. Its answers, its file and its check all take this record."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal, Self, cast

import numpy as np

from analytic.networks.averaged import AveragedPosterior
from analytic.networks.classifier import Posterior
from analytic.networks.dependence import DependentPair
from analytic.networks.incomplete import enumerate_posterior, gaps
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.networks.structures import AS_WRITTEN, DEFAULT, structure_named
from analytic.networks.structures.base import Structure
from analytic.numerics.mixture import Mixture
from analytic.spec import InputError, Network
from analytic.spec.rows import NO_ROWS, Rows, held_together
from twinbayes.tables.schema import Schema
from validation.core.graph import Graph

type Solver = Literal["counts", "enumerate", "em", "mcmc"]


@dataclass(frozen=True, eq=False)
class Tally:
    """All that is kept of the data. Tallies add.

    Attributes
    ----------
    members
        The counts under each network; only an ensemble has several.
    incomplete
        The distinct rows that would break conjugacy, which `members` then leave out.
    gaps
        By node, the number of rows in which it is unobserved above something observed.
    """

    members: tuple[NetworkPosterior, ...]
    rows: float
    incomplete: Rows = NO_ROWS
    gaps: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, networks: Sequence[Network], method: str, rows: Rows) -> Self:
        """Count `rows`, and set the incomplete ones aside unless `method` is ``counts``."""
        masks = {n: gap for network in networks for n, gap in gaps(network, rows).items()}
        totals = Counter({name: rows.frequencies[gap].sum() for name, gap in masks.items()})
        counted, kept = rows, NO_ROWS
        if masks and method != "counts":
            has_gap = np.logical_or.reduce(list(masks.values()))
            counted, kept = rows.take(~has_gap), rows.take(has_gap).merged()
        members = tuple(NetworkPosterior.fit(network, counted) for network in networks)
        return cls(members, rows.total, kept, +totals)

    def __add__(self, other: Self) -> Self:
        members = tuple(one + two for one, two in zip(self.members, other.members, strict=True))
        kept = held_together(self.incomplete, other.incomplete)
        return type(self)(members, self.rows + other.rows, kept, self.gaps + other.gaps)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """A tally and the posterior that it gives.

    Attributes
    ----------
    method, solver
        What was asked for, and what is used, to deal with incomplete rows.
    estimates
        EM's expected counts, or the counts of completions that MCMC drew.
    log_weights
        If an enumeration's rows are gone, the weights of its completions, which `estimates` holds.
    keep_rows
        Whether the incomplete rows go into the model's file and its pickle.
    """

    structure: str
    tally: Tally
    method: str = "auto"
    solver: Solver = "counts"
    arc_priors: Mapping[str, float] | None = None
    estimates: tuple[NetworkPosterior, ...] = ()
    seed: int = 1
    log_weights: tuple[float, ...] = ()
    keep_rows: bool = False

    @property
    def traits(self) -> Structure:
        return structure_named(DEFAULT if self.structure == AS_WRITTEN else self.structure)

    @property
    def summary(self) -> NetworkPosterior:
        """The counts under the one network that is shown: for an ensemble, not a member."""
        summarise = self.traits.summarise
        return summarise(self.tally.members) if summarise else self.tally.members[0]

    @cached_property
    def network(self) -> Network:
        return self.summary.network

    @property
    def quality(self) -> str:
        return {"counts": "exact", "enumerate": "enumerated"}.get(self.solver, "approximate")

    @cached_property
    def posterior(self) -> Posterior:
        parts = self.estimates or self.tally.members
        if self.log_weights:
            return ModelAverage(self.network, Mixture(parts, np.array(self.log_weights)))
        if self.solver == "enumerate":
            return enumerate_posterior(parts[0], self.tally.incomplete)
        if self.arc_priors is not None:
            return AveragedPosterior.of(parts[0], self.arc_priors)
        if self.traits.is_ensemble or self.solver == "mcmc":
            return ModelAverage(self.network, Mixture.of(parts), one_is_true=self.solver == "mcmc")
        return parts[0]

    def without_rows(self) -> "Fit":
        """Return the same posterior, with nothing that its answers do not need."""
        if not self.tally.incomplete.size:
            return self
        estimates, log_weights = self.estimates, self.log_weights
        if self.solver == "enumerate":
            mixture = cast(ModelAverage, self.posterior).mixture
            possible = np.isfinite(mixture.log_weights)
            estimates = tuple(compress(mixture.components, possible))
            log_weights = tuple(mixture.log_weights[possible].tolist())
        # The complete rows' counts go too: taken from an estimate's, they would leave the others.
        tally = replace(self.tally, members=estimates[:1], incomplete=NO_ROWS)
        return replace(self, tally=tally, estimates=estimates, log_weights=log_weights)

    def require_rows(self, purpose: str, remedy: str) -> None:
        if self.solver != "counts" and not self.tally.incomplete.size:
            problem = f"{purpose} needs the model's incomplete rows, and it was saved without them"
            raise InputError(f"{problem}. {remedy}")

    def log_evidence(self) -> float | None:
        proper = self.network.prior.rule != "ml"
        return self.posterior.log_evidence() if proper and self.quality != "approximate" else None


@dataclass(frozen=True, eq=False, repr=False)
class ModelRecord:
    """How a table's columns are read, and what was fitted to them. `Model` adds the methods."""

    schema: Schema
    fit: Fit
    counted_twice: tuple[DependentPair, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def posterior(self) -> Posterior:
        """The posterior from `analytic`, which works on coded rows."""
        return self.fit.posterior

    @property
    def network(self) -> Network:
        """The nodes, their parents and the prior."""
        return self.fit.network

    @property
    def classes(self) -> tuple[str, ...]:
        """The target's levels, in the order of the predictions' columns."""
        return self.network.classes

    @property
    def method(self) -> str:
        """How the posterior was got: ``exact``, ``enumerated`` or ``approximate``."""
        return self.fit.quality

    @property
    def log_evidence(self) -> float | None:
        """log P(data), or None if the fit has no exact one."""
        return self.fit.log_evidence()

    @property
    def arc_posterior(self) -> dict[str, float] | None:
        """For ``averaged``, the probability of each feature's arc from the class."""
        # Asked in this order, a posterior that is slow to enumerate is left alone.
        if self.fit.arc_priors is not None and isinstance(self.posterior, AveragedPosterior):
            return self.posterior.arc_posterior
        return None

    @property
    def graph(self) -> Graph:
        """The nodes and arcs, each arc with its posterior probability."""
        return Graph.of(self.network, self.arc_posterior)

    def __str__(self) -> str:
        name = "" if self.fit.structure == AS_WRITTEN else f"{self.fit.structure} "
        rows = f"{self.fit.tally.rows:,.10g} rows, {len(self.schema.features)} features"
        return f"{name}network for {self.schema.target}, {rows}, prior {self.network.prior}"


def keeping_rows[Record: ModelRecord](model: Record, keep_rows: bool | None) -> Record:
    """Return the model with another choice of whether its file holds rows. None changes nothing."""
    if keep_rows in (None, model.fit.keep_rows):
        return model
    return replace(model, fit=replace(model.fit, keep_rows=bool(keep_rows)))


def respelled[Record: ModelRecord](model: Record, spelling: Mapping[str, Any]) -> Record:
    """Return the model with another ``missing`` or ``keep_case`` for the tables that it reads."""
    schema = replace(model.schema, spelling=replace(model.schema.spelling, **spelling))
    return replace(model, schema=schema)

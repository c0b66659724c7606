"""From coded rows to a posterior: learns the structure, counts, and deals with gaps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np

from analytic.networks import em, incomplete
from analytic.networks.averaged import AveragedPosterior, expert_arc_priors
from analytic.networks.classifier import Posterior
from analytic.networks.dependence import PairCounts
from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.networks.structures import aode, kdb, tan
from analytic.networks.structures.context import merge_contexts
from analytic.numerics.mixture import Mixture
from analytic.spec import InputError, Network, unknown_name
from analytic.spec.limits import TooManyCompletionsError
from twinbayes.networks.options import ModelOptions
from twinbayes.networks.tally import HeldRows, Source, Tally, gather

type Solver = Literal["counts", "enumerate", "em", "mcmc"]

_RESTARTS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """A tally and the posterior that it gives.

    Attributes
    ----------
    method, solver
        What was asked for, and what is used, to deal with incomplete rows.
    estimates
        EM's expected counts, or the counts of completions that MCMC drew.
    """

    structure: str
    tally: Tally
    method: str = "auto"
    solver: Solver = "counts"
    arc_priors: Mapping[str, float] | None = None
    estimates: tuple[NetworkPosterior, ...] = ()
    seed: int = 1

    @property
    def network(self) -> Network:
        """The graph; for AODE, the arcs that all members share."""
        first = self.tally.members[0].network
        return (
            first.with_parents({f.name: [first.target] for f in first.features})
            if self.structure == "aode"
            else first
        )

    @property
    def quality(self) -> str:
        return {"counts": "exact", "enumerate": "enumerated"}.get(self.solver, "approximate")

    @property
    def keeps_incomplete(self) -> bool:
        return self.method != "counts"

    @cached_property
    def posterior(self) -> Posterior:
        parts = self.estimates or self.tally.members
        if self.solver == "enumerate":
            return incomplete.enumerate_posterior(parts[0], self.tally.incomplete)
        if self.arc_priors is not None:
            return AveragedPosterior.of(parts[0], self.arc_priors)
        if self.structure == "aode" or self.solver == "mcmc":
            return ModelAverage(self.network, Mixture.of(parts), one_is_true=self.solver == "mcmc")
        return parts[0]

    def log_evidence(self) -> float | None:
        proper = self.network.prior.rule != "ml"
        return self.posterior.log_evidence() if proper and self.quality != "approximate" else None

    def solved(
        self, notes: list[str], start: NetworkPosterior | None = None, **settings: Any
    ) -> Self:
        """Deal with the incomplete rows, if there are any, and say how."""
        tally, fit = self.tally, replace(self, solver="counts", estimates=())
        missing = ", ".join(
            f"{name!r} in {count:,.0f}" for name, count in tally.gaps.most_common(4)
        )
        if not tally.incomplete.size:
            if tally.gaps:
                notes.append(
                    f"of {tally.rows:,.0f} rows, a parent is missing in some "
                    f"({missing}); each table "
                    "was counted from the rows that show its node and all its parents"
                )
            return fit
        opening = (
            f"{tally.incomplete.total:,.0f} of {tally.rows:,.0f} rows are incomplete (no {missing})"
        )
        if self.method == "enumerate" or (
            self.method == "auto" and self.network.prior.rule != "ml"
        ):
            try:
                enumerated = replace(fit, solver="enumerate")
                assert isinstance(enumerated.posterior, ModelAverage)
                count = len(enumerated.posterior.mixture.components)
                notes.append(
                    f"{opening}: the posterior was enumerated exactly, over "
                    f"{count:,} distinct completions"
                )
                return enumerated
            except TooManyCompletionsError:
                if self.method == "enumerate":
                    raise
        complete, rng = tally.members[0], np.random.default_rng(self.seed)
        if self.method == "mcmc":
            from twinbayes.networks.mcmc import sample_completions

            estimates, health = sample_completions(
                complete, tally.incomplete, self.seed, **settings
            )
            notes.append(f"{opening}: the posterior is approximate, by MCMC; {health}")
            return replace(fit, solver="mcmc", estimates=estimates)
        starts = [start] if start else em.random_starts(complete, _RESTARTS, rng)
        estimate = em.best_estimate(complete, tally.incomplete, starts)
        notes.append(
            f"{opening}: the result is approximate, by EM, and its intervals are "
            "too narrow (see --method)"
        )
        return replace(fit, solver="em", estimates=(estimate.expected,))


def learn(
    network: Network, source: Source, options: ModelOptions, notes: list[str], **settings: Any
) -> Fit:
    """Fit `options.structure`. `network` is the naive one, or the one that a file gave."""
    structure, start = options.structure, None
    if structure == "hierarchical" and not options.network:
        from analytic.networks.structures.hierarchical import learn_hierarchy

        source = HeldRows(gather(source))
        start = learn_hierarchy(network, source.rows, np.random.default_rng(options.seed))
        networks = [start.network]
        if not any(node.hidden for node in start.network.nodes):
            notes.append("no hidden node raised the score, so the network is the naive one")
    else:
        networks = _networks(network, source, options, notes)
    method = "counts" if structure in ("averaged", "aode") else options.method
    if method == "counts" and any(node.hidden for node in networks[0].nodes):
        raise InputError("a hidden node cannot be fitted by counts alone; choose another --method")
    fit = Fit(
        structure="network" if options.network and structure == "naive" else structure,
        tally=source.reduce("Counting", partial(Tally.of, networks, method != "counts")),
        method=method,
        arc_priors=_feature_arc_priors(network, options) if structure == "averaged" else None,
        seed=options.seed,
    )
    if not fit.tally.rows > 0:
        raise InputError("every row has a weight of zero")
    return fit.solved(notes, start, **settings)


def _networks(
    network: Network, source: Source, options: ModelOptions, notes: list[str]
) -> list[Network]:
    kind, _, k = options.structure.partition(":")
    if kind == "independent":
        return [network.without_arcs()]
    if kind == "aode":
        return aode.one_dependence(network)
    if kind == "augmented":
        return [_augmented(network, source, options, notes)]
    if kind in ("tan", "kdb", "context") and not options.network:
        pairs = source.reduce("Counting pairs", partial(PairCounts.of, network))
        network = kdb.k_dependence(pairs, int(k)) if k else tan.tree_augmented(pairs, options.root)
    if kind == "context":
        network = merge_contexts(source.reduce("Counting", partial(NetworkPosterior.fit, network)))
    return [network]


def _arc(text: str) -> tuple[str, str]:
    parent, arrow, child = text.partition("->")
    if not arrow:
        raise InputError(f"the arc {text!r} should read PARENT->CHILD")
    return parent.strip(), child.strip()


def _own_and_default(options: ModelOptions) -> tuple[dict[str, float], float]:
    given = options.arc_prior
    own = dict(given) if isinstance(given, Mapping) else {} if given is None else {"*": given}
    return own, own.pop("*", 0.5)


def _feature_arc_priors(naive: Network, options: ModelOptions) -> dict[str, float]:
    features = [child for _, child in naive.arcs]
    own, default = _own_and_default(options)
    for name in {*own, *options.expert} - set(features):
        raise unknown_name("feature", name, features)
    if not all(0 <= p <= 1 for p in (default, *own.values())):
        raise InputError("an arc prior must be from 0 to 1")
    naive.require_proper_prior()
    if options.penalty is not None:
        return expert_arc_priors(features, options.expert, options.penalty)
    return {name: own.get(name, default) for name in features}


def _augmented(naive: Network, source: Source, options: ModelOptions, notes: list[str]) -> Network:
    from analytic.networks.structures.augmented import Search

    own, default = _own_and_default(options)
    if not all(0 < p < 1 for p in (default, *own.values())):
        raise InputError("an arc prior must be between 0 and 1; require or forbid a sure arc")
    odds = {text: p / (1 - p) for text, p in own.items()}
    odds |= dict.fromkeys(options.expert, 1 / (options.penalty or 1))
    rows = gather(source)
    complete = rows.take(np.all([rows.codes(node.name) >= 0 for node in naive.nodes], axis=0))
    if complete.total < rows.total:
        notes.append(
            f"the arcs were learned from the {complete.total:,.0f} rows without a missing cell"
        )
    search = Search(
        max_parents=Search.max_parents if options.max_parents is None else options.max_parents,
        required=[*map(_arc, options.require)],
        forbidden={*map(_arc, options.forbid)},
        log_odds=math.log(options.penalty or default / (1 - default)),
        arc_log_odds={_arc(text): math.log(value) for text, value in odds.items()},
    )
    return search.augment(naive, complete)

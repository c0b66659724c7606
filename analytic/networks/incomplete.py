"""Cases with a missing label, parent or hidden node, under which the posterior is a mixture.

Each way to complete the cases gives a conjugate posterior, weighted by its evidence. Completions
that give the same counts are merged, case by case, which keeps their number polynomial in the
repeats of a case.
"""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from analytic.networks.model_average import ModelAverage
from analytic.networks.posterior import NetworkPosterior
from analytic.networks.tables import Tables
from analytic.numerics.logspace import normalise
from analytic.numerics.mixture import Mixture
from analytic.spec import MISSING, Array, InputError, Network, Rows, limits
from analytic.spec.limits import TooManyCompletionsError


def gaps(network: Network, rows: Rows) -> dict[str, Array]:
    """Return, by node, the cases in which it is unobserved although a descendant is observed."""
    needed: dict[str, Array] = {}
    for leaf in network.leaves:
        if leaf.by_class and leaf.name in rows.columns:
            needed[network.target] = needed.get(network.target, False) | rows.shows(leaf.name)
    parents = {parent for parent, _ in network.arcs}
    if all((rows.codes(name) != MISSING).all() for name in parents):
        return {}
    unobserved = {}
    for node in reversed(network.order):
        seen = rows.codes(node.name) != MISSING
        if (gap := needed.get(node.name, False) & ~seen).any():
            unobserved[node.name] = gap
        for parent in node.parents:
            needed[parent] = needed.get(parent, False) | seen | gap
    return unobserved


def _completions(network: Network, rows: Rows) -> tuple[Rows, Array]:
    """Return every way to fill each case's gaps, and the case that each belongs to."""
    unobserved, owners, fills = gaps(network, rows), list[int](), []
    for case in range(rows.size):
        names = [name for name, gap in unobserved.items() if gap[case]]
        sizes = [len(network.node(name).states) for name in names]
        _enforce(network, len(owners) + math.prod(sizes), share=2)
        fills += [dict(zip(names, codes, strict=True)) for codes in product(*map(range, sizes))]
        owners += [case] * math.prod(sizes)
    copies = rows.take(np.array(owners, dtype=int))
    columns = dict(copies.columns)
    for name in unobserved:
        shown = zip(fills, copies.codes(name), strict=True)
        columns[name] = np.array([fill.get(name, code) for fill, code in shown])
    return Rows(copies.size, columns), np.array(owners)


def _enforce(network: Network, completions: float, share: int = 1) -> None:
    """Refuse so many completions, if their tables would pass `share` times a limit."""
    tables = len(network.nodes) + len(network.leaves)
    cells = sum(math.prod(network.shape(node)) for node in network.nodes)
    cells += sum(math.prod(network.leaf_shape(leaf)) for leaf in network.leaves)
    where = "enumeration needs at least"
    limits.COMPLETED_TABLES.enforce(completions * tables / share, where, TooManyCompletionsError)
    limits.TABLE_CELLS.enforce(completions * cells / share, where, TooManyCompletionsError)


def _hashes(network: Network, completed: Rows, owners: Array) -> Array:
    """Return a hash of each completion's counts: the sum of a random 64-bit tag for each cell.

    Hashes add as counts do, so equal sums mean equal counts, barring a collision.
    """
    rng = np.random.default_rng(0)
    hashes = np.zeros(completed.size, dtype=np.uint64)
    for node in network.nodes:
        tags = rng.integers(2**64, size=network.shape(node), dtype=np.uint64)
        *parents, states = family = [completed.codes(name) for name in (*node.parents, node.name)]
        seen = np.all(np.array(family) != MISSING, axis=0)
        hashes += tags[network.row_of_combination(node)[tuple(parents)], states] * seen
    if network.leaves:
        tags = rng.integers(2**64, size=(len(owners), len(network.classes)), dtype=np.uint64)
        hashes += tags[owners, completed.codes(network.target)]
    return hashes


def _merged_outcomes(network: Network, hashes: Array, choices: list[Array]) -> tuple[Array, Array]:
    """Pick one completion from each of `choices`, in all ways, merging equal sums of hashes.

    Returns how often each completion is used in each merged outcome, and the log number of ways.
    """
    sums, log_ways = np.zeros(1, dtype=np.uint64), np.zeros(1)
    uses = np.zeros((1, len(hashes)), dtype=np.int32)
    for options in choices:
        sums, first, merged = np.unique(sums[:, None] + hashes[options], True, True)
        _enforce(network, len(sums))
        ways = np.full(len(sums), -np.inf)
        np.logaddexp.at(ways, merged.ravel(), np.repeat(log_ways, len(options)))
        uses, log_ways = uses[first // len(options)], ways
        uses[np.arange(len(sums)), options[first % len(options)]] += 1
    return uses, log_ways


def enumerate_posterior(complete: NetworkPosterior, rows: Rows) -> ModelAverage:
    """Return the exact posterior after the incomplete `rows`: a mixture over their completions."""
    network = complete.network
    network.require_proper_prior()
    repeats = rows.frequencies
    if np.any(repeats % 1):
        raise TooManyCompletionsError(
            "rows with fractional weights cannot be enumerated.", code="fractional-weights"
        )
    _enforce(network, repeats.sum())
    completed, owners = _completions(network, rows)
    cases = np.repeat(range(rows.size), repeats.astype(int))
    choices = [np.flatnonzero(owners == case) for case in cases]
    uses, log_ways = _merged_outcomes(network, _hashes(network, completed, owners), choices)
    components = [complete.update(replace(completed, weights=used.astype(float))) for used in uses]
    mixture = Mixture(components, log_ways).reweighted([part.log_evidence() for part in components])
    if mixture.log_total == -np.inf:
        raise InputError("the fixed probabilities rule out these data")
    return ModelAverage(network, mixture)


def impute(tables: Tables, rows: Rows, rng: np.random.Generator) -> Rows:
    """Fill the gaps at random, given `tables`. A repeated case may be filled in several ways."""
    for name in gaps(tables.network, rows):
        gap = gaps(tables.network, rows)[name]
        asked = rows.take(gap)
        chances = normalise(tables.log_marginal([name], asked))
        repeats, fraction = np.divmod(asked.frequencies, 1)
        shares = rng.multinomial(repeats.astype(np.int64), chances)
        shares = shares + rng.multinomial(1, chances) * fraction[:, None]
        case, state = np.nonzero(shares)
        filled = Rows(len(case), {**asked.take(case).columns, name: state}, shares[case, state])
        rows = rows.take(~gap) + filled
    return rows

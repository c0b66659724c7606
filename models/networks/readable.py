"""A network as a statistician would write it: a prior per variable, and a term per case."""

from collections.abc import Iterable, Mapping

import pymc as pm

from analytic.spec import Network, Rows
from models.networks.observed import ObservedCells
from models.networks.variables import VariableModel, observe, variable_models


def readable_model(network: Network, rows: Rows) -> pm.Model:
    """Return the PyMC model of `network` given `rows`.

    Returns
    -------
    pymc.Model
        The table of node X is the variable ``p_X``; with two states it is a Beta for the second.
        A numeric feature has ``mu_X`` and ``variance_X``, and a count has ``rate_X``.

    Examples
    --------
    >>> from analytic import Network
    >>> network = Network.naive({"play": ["no", "yes"], "sky": ["sun", "rain", "fog"]}, "play")
    >>> readable_model(network, network.code([{"play": "yes", "sky": "sun"}])).free_RVs
    [p_play, p_sky]
    """
    network.require_proper_prior()
    return model_of(variable_models(network).values(), observe(network, rows))


def model_of(variables: Iterable[VariableModel], observed: Mapping[str, ObservedCells]) -> pm.Model:
    """Return the readable model of some of a network's variables."""
    model = pm.Model(model=None)
    for variable in variables:
        if not variable.is_constant:
            variable.add_to(model, observed[variable.node.name])
    return model

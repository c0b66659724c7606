"""A bambi model as a PyMC model of the variables that its `fit` reports.

bambi puts the intercept's prior on the intercept at the predictors' means, samples that, and then
reports under the same name the intercept where the predictors are 0. Its own PyMC model would
give the first, so the variable is changed here. The Jacobian is 1.
"""

from copy import copy
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.model.fgraph import fgraph_from_model, model_deterministic, model_from_fgraph
from pytensor.graph.traversal import ancestors

from analytic.spec import InputError
from validation.targets.pymc.graphs import FAILURES, Tensor, gist, uncompiled
from validation.targets.pymc.model import as_it_stands

# Which parameter is a distribution's location. A flat one needs none.
_LOCATIONS = {"normal": 0, "cauchy": 0, "laplace": 0, "logistic": 0, "t": 1, "flat": None}


@uncompiled()
def pymc_model_of(model: Any) -> pm.Model:
    """Return the PyMC model. As in `fit`, each row's parameters, such as ``mu``, are left out."""
    try:
        if not model.built:
            model = copy(model)
            model.build()
        return _as_reported(model)
    except (AttributeError, LookupError, *FAILURES) as error:
        raise InputError(
            f"the bambi model cannot be read: {type(error).__name__}: {gist(error)}; bambi 0.21 is "
            "tested. After build(), model.backend.model is its PyMC model, with a centred intercept"
        ) from error


def _as_reported(model: Any) -> pm.Model:
    own = as_it_stands(model.backend.model)
    # PyMC copies no model that has starting values.
    starts, own.rvs_to_initial_values = own.rvs_to_initial_values, {}
    graph, copies = fgraph_from_model(own)
    for key, parameter in model.conditional_parameters.items():
        graph.remove_output(graph.outputs.index(copies[own[_name(parameter)]]))
        # bambi keeps this matrix only if it has centred the predictors.
        if model.backend.components[key].design_matrix_without_intercept is not None:
            intercept, shift = copies[own[_name(parameter.intercept_term)]], 0.0
            for term in parameter.common_terms.values():
                slopes, means = copies[own[_name(term)]], np.mean(term.data, axis=0)
                shift += means @ slopes if slopes.ndim > intercept.ndim else means.item() * slopes
            _uncentre(graph, intercept, shift)
    result = model_from_fgraph(graph, mutate_fgraph=True)
    # bambi's order, except that an intercept now follows the slopes that its prior reads.
    order = {rv.name: index for index, rv in enumerate(own.free_RVs)}
    result.free_RVs.sort(key=lambda rv: max(order.get(v.name, -1) for v in ancestors([rv])))
    for rv, start in starts.items():
        if result[rv.name] in result.free_RVs:
            result.set_initval(result[rv.name], start)
    return result


def _name(term: Any) -> str:
    return str(term.alias or term.name)


def _uncentre(graph: Any, centred: Tensor, shift: Tensor) -> None:
    """Give the intercept's name to ``centred - shift``.

    If its prior has a location, that is shifted and the intercept stays a free variable. Otherwise
    the centred one stays free under another name, and the intercept is a Deterministic.
    """
    named, (rv, value) = centred.owner.op, centred.owner.inputs
    op, index = rv.owner.op, graph.outputs.index(centred)
    if op.name in _LOCATIONS and named.transform is None:
        parameters = enumerate(op.dist_params(rv.owner))
        moved = [each - shift if k == _LOCATIONS[op.name] else each for k, each in parameters]
        free = named(op.make_node(*rv.owner.inputs[:2], *moved).default_output(), value)
        in_its_place = pt.specify_shape(free + shift, centred.type.shape)
    else:
        name = f"{named.name}_centered"
        free = in_its_place = type(named)(name, named.dims, named.transform)(rv, value)
        value.name = value.name.replace(named.name, name, 1)
        reported = model_deterministic(free - shift, named.name, *named.dims)
        graph.add_output(reported)
    graph.replace(centred, in_its_place, import_missing=True)
    graph.change_node_input(graph.get_output_client(index)[0], 0, free, check=False)

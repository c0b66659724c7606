"""Runs `derive` on a generated model, and records how far it is from the reference."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from twinbayes import derive

from .generator import generate
from .hierarchies import generate_hierarchy
from .languages import model_of
from .period_grid import grid_reference
from .periods import generate_search
from .reference import Reference
from .running import Row


def run_model(seed: int) -> Row:
    case = generate(seed)
    row = {"language": case.language, "parameters": case.posterior.size}
    return row | judge(model_of(case), case.posterior.reference)


def run_search(seed: int) -> Row:
    search = generate_search(seed)
    row = {"parameters": 1 if search.form == "period" else 2, "times": len(search.times)}
    return row | judge(search.model(), partial(grid_reference, search))


def run_hierarchy(seed: int) -> Row:
    hierarchy = generate_hierarchy(seed)
    return judge(hierarchy.model, hierarchy.reference)


def judge(model: Any, worked_out: Callable[[], Reference]) -> Row:
    """A reference can take long, so it is only worked out for a model that is solved."""
    start = time.process_time()
    result = derive(model)
    row: Row = {"method": result.method, "solved": False, "stated_error": result.error}
    row["seconds"] = round(time.process_time() - start, 3)
    if result.method == "partial":
        row["reason"] = "; ".join(result.stopped)
    else:
        reference = worked_out()
        error, quantity = reference.worst_error(found := reference.read(result), missing=0)
        row |= {"solved": True, "true_error": error, "quantity": quantity}
        # A moment that is given as unknown leaves a model unsolved, but must not hide a wrong one.
        worst, unknown = reference.worst_error(found)
        if np.isinf(worst) and error <= (result.error or 0):
            row |= {"solved": False, "reason": f"the {unknown} is not finite"}
    return row

"""Turns whatever a user calls a model into a `Target`."""

import sys

from analytic.spec import InputError
from validation.targets.target import Target


def _is_bambi(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("bambi"), "Model", ()))


def is_model(value: object) -> bool:
    is_pymc = not isinstance(value, type) and "free_RVs" in dir(value)
    return isinstance(value, Target) or is_pymc or _is_bambi(value)


def as_target(model: object) -> Target:
    if isinstance(model, Target):
        return model
    import pymc as pm

    from validation.targets.bambi import pymc_model_of
    from validation.targets.pymc.target import PyMCTarget

    if _is_bambi(model):
        model = pymc_model_of(model)
    if not isinstance(model, pm.Model):
        raise InputError(
            f"the model must be a PyMC model, not {type(model).__name__}; "
            "for another language, use from_stan, from_numpyro or from_function"
        )
    return PyMCTarget(model)


def with_an_unknown(model: object) -> object:
    """Give a PyMC model of a point hypothesis a free variable that nothing reads."""
    import pymc as pm

    if not isinstance(model, pm.Model) or model.free_RVs or not model.observed_RVs:
        return model
    with model.copy() as copy:
        pm.Normal("_" + max(model.named_vars, key=len))
    return copy

"""Turns whatever a user calls a model into a `Target`."""

from analytic.spec import InputError
from validation.targets.target import Target


def as_target(model: object) -> Target:
    if isinstance(model, Target):
        return model
    import pymc as pm

    from validation.targets.pymc.target import PyMCTarget

    if not isinstance(model, pm.Model):
        raise InputError(
            f"the model must be a PyMC model, not {type(model).__name__}; "
            "for another language, use from_stan, from_numpyro or from_function"
        )
    return PyMCTarget(model)

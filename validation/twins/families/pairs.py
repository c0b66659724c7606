"""The PyMC model of a conjugate family's prior and data, against which its closed form is checked.

Data are rows or sufficient statistics. Statistics are replaced by *stand-ins*, which are made-up
rows that have the same statistics.
"""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.families import Family, Improper
from analytic.families.improper import member_of
from analytic.spec import InputError
from models.families import MODELS
from models.priors import PriorModel
from validation.twins.families.stand_ins import Given, rows_of

type FamilyPrior = Family | Improper[Family]

#: Each family's PyMC twin, by its name. A family that is defined elsewhere adds its own.
TWINS = MODELS


def family_model(prior: FamilyPrior, data: Given) -> pm.Model:
    """Return the model. An improper prior takes the likelihood of a proper member of its family.

    The `constant` is the data's log likelihood less the stand-ins', or NaN if that is not known.
    """
    member = member_of(prior)
    twin, (rows, constant) = TWINS[member.name], rows_of(member, data)
    if isinstance(prior, Improper):
        if not isinstance(twin.prior, PriorModel):
            raise InputError(f"{member.name} has no improper prior in PyMC")
        twin = replace(twin, prior=twin.prior.improper(prior.label))
    with twin.build(vars(member), rows) as model:
        if constant and not np.isnan(constant):
            pm.Potential("constant", pt.as_tensor(np.float64(constant)))
    return model

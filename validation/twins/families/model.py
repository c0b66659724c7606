"""The PyMC model of a family's prior and its data, in whichever form either is given."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.families import Family, Improper, Summary
from analytic.families.improper import member_of
from analytic.families.statistics import Statistics
from analytic.spec import Array
from analytic.spec.observations import Observations
from validation.twins.families import stand_ins
from validation.twins.families.pairs import twin_of

type FamilyPrior = Family | Improper[Family]
type Given = Observations | Statistics | Summary


def rows_of(family: Family, data: Given) -> tuple[Observations, float]:
    """Return what PyMC is shown, and the constant that its log likelihood lacks of the data's.

    This refuses statistics of another family, and those that no data have.
    """
    if isinstance(data, Observations):
        return data, 0.0
    if isinstance(data, Summary):
        return stand_ins.for_summary(family, data), 0.0
    return stand_ins.for_statistics(family, data)


def family_model(prior: FamilyPrior, data: Given) -> pm.Model:
    member = member_of(prior)
    rows, constant = rows_of(member, data)
    with twin_of(prior).build(vars(member), rows) as model:
        if constant and not np.isnan(constant):
            pm.Potential("constant", pt.as_tensor(np.float64(constant)))
    return model


def outcome_counts(family: Family, data: Given) -> Array:
    count = twin_of(family).counts
    assert count is not None
    return np.array(count(vars(family), rows_of(family, data)[0]), dtype=float)


def why_no_evidence(prior: FamilyPrior, data: Given) -> str | None:
    if isinstance(prior, Improper):
        return "the prior is not normalised"
    if not isinstance(data, Observations) and np.isnan(prior.statistics(data).log_base):
        return "the summary does not determine it"
    return None

"""The catalogue of conjugate families. `FAMILIES` holds them by their command-line names."""

from analytic.families.base import FAMILIES, Family
from analytic.families.beta import (
    BetaBernoulli,
    BetaBinomial,
    BetaGeometric,
    BetaNegativeBinomial,
    DirichletCategorical,
    DirichletMultinomial,
)
from analytic.families.circular import VonMisesVonMises
from analytic.families.gamma import (
    GammaExponential,
    GammaGamma,
    GammaInverseGamma,
    GammaPareto,
    GammaPoisson,
    InverseGammaWeibull,
    ParetoUniform,
)
from analytic.families.improper import Improper, named_prior
from analytic.families.mixed import FamilyMixture
from analytic.families.normal import (
    GammaNormal,
    InverseChi2Normal,
    InverseGammaNormal,
    NormalGammaNormal,
    NormalInverseChi2Normal,
    NormalInverseGammaLogNormal,
    NormalInverseGammaNormal,
    NormalNormal,
)

# The catalogue lists the families in the order of their import.
# isort: split
from analytic.families.multivariate import (
    InverseWishartMvNormal,
    MvNormalMvNormal,
    NormalInverseWishartMvNormal,
    NormalWishartMvNormal,
    WishartMvNormal,
)
from analytic.families.regression import NormalInverseGammaRegression
from analytic.spec.summary import Summary

__all__ = [
    "FAMILIES",
    "BetaBernoulli",
    "BetaBinomial",
    "BetaGeometric",
    "BetaNegativeBinomial",
    "DirichletCategorical",
    "DirichletMultinomial",
    "Family",
    "FamilyMixture",
    "GammaExponential",
    "GammaGamma",
    "GammaInverseGamma",
    "GammaNormal",
    "GammaPareto",
    "GammaPoisson",
    "Improper",
    "InverseChi2Normal",
    "InverseGammaNormal",
    "InverseGammaWeibull",
    "InverseWishartMvNormal",
    "MvNormalMvNormal",
    "NormalGammaNormal",
    "NormalInverseChi2Normal",
    "NormalInverseGammaLogNormal",
    "NormalInverseGammaNormal",
    "NormalInverseGammaRegression",
    "NormalInverseWishartMvNormal",
    "NormalNormal",
    "NormalWishartMvNormal",
    "ParetoUniform",
    "Summary",
    "VonMisesVonMises",
    "WishartMvNormal",
    "named_prior",
]

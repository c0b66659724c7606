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
from analytic.families.multivariate import (
    InverseWishartMvNormal,
    MvNormalMvNormal,
    NormalInverseWishartMvNormal,
)
from analytic.families.normal import (
    InverseGammaNormal,
    NormalInverseGammaLogNormal,
    NormalInverseGammaNormal,
    NormalNormal,
)
from analytic.families.regression import NormalInverseGammaRegression

__all__ = [
    "FAMILIES",
    "BetaBernoulli",
    "BetaBinomial",
    "BetaGeometric",
    "BetaNegativeBinomial",
    "DirichletCategorical",
    "DirichletMultinomial",
    "Family",
    "GammaExponential",
    "GammaGamma",
    "GammaInverseGamma",
    "GammaPareto",
    "GammaPoisson",
    "InverseGammaNormal",
    "InverseGammaWeibull",
    "InverseWishartMvNormal",
    "MvNormalMvNormal",
    "NormalInverseGammaLogNormal",
    "NormalInverseGammaNormal",
    "NormalInverseGammaRegression",
    "NormalInverseWishartMvNormal",
    "NormalNormal",
    "ParetoUniform",
    "VonMisesVonMises",
]

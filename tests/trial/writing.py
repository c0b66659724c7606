"""The spellings that any model may have: how a variable is declared, and how data comes in."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
from pytensor.xtensor import as_xtensor

from trial import catalogue

DECLARATIONS = {"plain": 10, "dims": 3, "pymc.dims": 3, "no transform": 2, "pm.Data prior": 2}
DATA = {"observed": 10, "pm.Data": 4, "Potential": 3, "masked": 2}
WITH_BOUNDS = {"Pareto", "Triangular", "TruncatedNormal", "Uniform"}
MASKABLE = {"Poisson", "Bernoulli", "Categorical", "Normal", "Exponential"}
# These are not known to integrate to 1, or PyMC cannot leave them unobserved with a parent.
NEVER_BARREN = {"CAR", "CustomDist", "Wishart"}


class Writer:
    """Adds the variable `name` and its data to the open model."""

    def __init__(self, dice, name, may_mask=False):
        self.dice = dice
        self.name = name
        self.may_mask = may_mask
        self.masked = False

    def spelling(self, *options):
        return self.dice.pick("spelling", options)

    def free(self, family, shape, start=None, **parameters):
        """Declare the variable as PyMC's `family`, and return it as a tensor."""
        x = self._declared(family, shape, parameters, may_name_axes=start is None)
        if start is not None:
            pm.modelcontext(None).set_initval(x, np.asarray(start, x.dtype))
        return x

    def _declared(self, family, shape, parameters, may_name_axes):
        options = dict(DECLARATIONS)
        alike = all(np.shape(p) == shape for p in parameters.values())
        # A variable of `pymc.dims` takes no starting value.
        if not (hasattr(pmd, family) and alike and may_name_axes):
            del options["pymc.dims"]
        if family in WITH_BOUNDS and self.dice.float32:
            # With bounds in double precision, PyMC itself cannot start the model.
            parameters = {key: np.float32(value) for key, value in parameters.items()}
        if not shape:
            del options["dims"]
        if family == "Wishart":
            del options["no transform"]
        declaration = self.dice.pick("declaration", options)
        declare = getattr(pm, family)
        if declaration == "pymc.dims":
            dims = self.dims(shape)
            labelled = {key: as_xtensor(value, dims=dims) for key, value in parameters.items()}
            core = {"core_dims": dims} if family == "Dirichlet" else {}
            return getattr(pmd, family)(self.name, **labelled, **core, dims=dims).values
        if declaration == "dims":
            return declare(self.name, **parameters, dims=self.dims(shape))
        if declaration == "no transform":
            return declare(self.name, **parameters, shape=shape, default_transform=None)
        if declaration == "pm.Data prior":
            parameters = {key: pm.Data(f"{self.name}_{key}", p) for key, p in parameters.items()}
        return declare(self.name, **parameters, shape=shape)

    def dims(self, shape):
        names = tuple(f"{self.name}_axis{axis}" for axis in range(len(shape)))
        for name, length in zip(names, shape, strict=True):
            pm.modelcontext(None).add_coord(name, [f"item {i}" for i in range(length)])
        return names

    def observe(self, family, y, *inner, **parameters):
        """Add the rows `y`, if there are any, as draws from PyMC's `family`."""
        if y.size == 0:
            return
        options = dict(DATA)
        if not (self.may_mask and family in MASKABLE and y.size <= 1000):
            del options["masked"]
        if inner:
            # As a Potential, `pm.logp` of a censored variable is not its likelihood.
            del options["Potential"]
        form = self.dice.pick("data", options)
        declare, name = getattr(pm, family), f"{self.name}_y"
        if form == "Potential":
            self.potential(pm.logp(declare.dist(*inner, **parameters, shape=y.shape), y), "data")
            return
        if form == "pm.Data":
            y = pm.Data(f"{name}_values", y)
        elif form == "masked":
            self.masked = True
            y = np.ma.concatenate([y, np.ma.array(y[:2], mask=True)])
        declare(name, *inner, **parameters, observed=y)

    def potential(self, terms, label="statistics"):
        pm.Potential(f"{self.name}_{label}", terms)

    def gamma(self, shape, rate):
        spelling = self.spelling("rate", "mean and sd")
        if spelling == "rate":
            return self.free("Gamma", np.shape(shape), alpha=shape, beta=rate)
        return self.free("Gamma", np.shape(shape), mu=shape / rate, sigma=np.sqrt(shape) / rate)

    def beta(self, a, b):
        if self.spelling("counts", "mean and size") == "counts":
            return self.free("Beta", np.shape(a), alpha=a, beta=b)
        return self.free("Beta", np.shape(a), mu=a / (a + b), nu=a + b)

    def spread(self, sd):
        """The keyword that gives a Normal this standard deviation."""
        return {"sigma": sd} if self.spelling("sd", "precision") == "sd" else {"tau": sd**-2.0}

    def covariance(self, matrix):
        """The keyword that gives a multivariate Normal this covariance."""
        spelling = self.spelling("covariance", "Cholesky factor", "precision matrix")
        if spelling == "precision matrix":
            return {"tau": inverse(matrix)}
        return {"cov": matrix} if spelling == "covariance" else {"chol": np.linalg.cholesky(matrix)}


def inverse(matrix):
    """The inverse of a symmetric matrix, exactly symmetric."""
    result = np.linalg.inv(matrix)
    return (result + result.T) / 2


def add_barren(dice):
    """Add a child of x that is not observed, and perhaps a child of that."""
    entries = catalogue.CATALOGUE.items()
    usable = [name for name, entry in entries if entry.observable and name not in NEVER_BARREN]
    parent = pm.modelcontext(None)["x"]
    for name in ["new", "newer"][: dice.choose({1: 3, 2: 1})]:
        # Every value of the parent must give valid parameters.
        e = pt.tanh(pt.mean(getattr(parent, "values", parent))) / 2
        parent = catalogue.declare(dice.pick("barren", usable), name, e)


def add_bystanders(dice):
    """Add variables that nobody claims and that share nothing with the others."""
    kind = dice.pick("unclaimed", ["continuous", "discrete", "hierarchical"])
    if kind == "continuous":
        pm.StudentT("other_y", nu=4, mu=pm.Normal("other", 0, 2), observed=[0.5, -1.0, 2.5])
    elif kind == "discrete":
        pm.Normal("other_y", pm.Bernoulli("other", 0.2), 1, observed=[0.25, 1.5])
    else:
        pm.Normal("other", 0, pm.HalfNormal("other_sd", 1), shape=3)

"""Calls in each of three hours, in NumPyro."""

import numpy as np
import numpyro
import numpyro.distributions as dist

from twinbayes import from_numpyro


def calls(y: np.ndarray) -> None:
    rate = numpyro.sample("rate", dist.Gamma(2, 0.5))
    numpyro.sample("y", dist.Poisson(rate), obs=y)


model = from_numpyro(calls, np.array([3, 0, 5]))

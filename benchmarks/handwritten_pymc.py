"""The script that a PyMC user writes today to fit a naive network: the speed baseline.

Usage: python benchmarks/handwritten_pymc.py TABLE.csv TARGET
"""

import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def main(path: str, target: str) -> None:
    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    labels, classes = pd.factorize(table.pop(target))
    with pm.Model():
        class_probabilities = pm.Dirichlet("p_class", np.ones(len(classes)))
        pm.Categorical("class", class_probabilities, observed=labels)
        for name in table:
            codes, levels = pd.factorize(table[name])
            if len(levels) < 2:
                continue
            seen = codes >= 0
            rows = pm.Dirichlet(f"p_{name}", np.ones((len(classes), len(levels))))
            pm.Categorical(name, rows[labels[seen]], observed=codes[seen])
        trace = pm.sample(draws=1000, chains=4, random_seed=1, progressbar=False)
    print(az.summary(trace))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Times `derive` and its table in Stan and in NumPyro, beside that language's NUTS.

Usage: python benchmarks/languages.py FOLDER Stan|NumPyro|compile

FOLDER has the gallery's tables. Each call runs in a fresh process, and its time leaves out the
imports and Stan's compile. NUTS makes 4 chains of 1,000 draws after as many of warm-up, and is
compiled once for all chains. `compile` times the first use of new Stan programs, after another.
"""

import subprocess
import sys
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from measuring import show, tables_folder

from twinbayes import derive, from_function, from_numpyro, from_stan
from validation.core.draws import Run

NUTS = Run(seed=1, chains=4, draws=1_000, tune=1_000, target_accept=0.8, progress=lambda _: None)
PROGRAMS = {
    "Eight schools": """data { int N; vector[N] y, sigma; }
        parameters { real mu; real<lower=0> tau; vector[N] z; }
        transformed parameters { vector[N] theta = mu + tau * z; }
        model {
          mu ~ normal(0, 5); tau ~ cauchy(0, 5); z ~ std_normal(); y ~ normal(theta, sigma);
        }""",
    "Pumps": """data { int N; array[N] int failures; vector[N] time; }
        parameters { real<lower=0> alpha, beta; vector<lower=0>[N] theta; }
        model {
          alpha ~ exponential(1); beta ~ gamma(0.1, 1); theta ~ gamma(alpha, beta);
          failures ~ poisson(theta .* time);
        }""",
    "Rat tumours": """data { int N; array[N] int tumours, rats; }
        parameters { real<lower=0> alpha, beta; vector<lower=0, upper=1>[N] theta; }
        model {
          target += -2.5 * log(alpha + beta); theta ~ beta(alpha, beta);
          tumours ~ binomial(rats, theta);
        }""",
    "Logistic regression": """data { int N; matrix[N, 10] x; array[N] int y; }
        parameters { vector[10] beta; }
        model { beta ~ std_normal(); y ~ bernoulli_logit(x * beta); }""",
    "Surgical": """data { int N; array[N] int operations, deaths; }
        parameters { real mu; real<lower=0> tau; vector[N] b; }
        model {
          mu ~ normal(0, 1000); tau ~ gamma(0.001, 0.001); b ~ normal(mu, inv_sqrt(tau));
          deaths ~ binomial_logit(operations, b);
        }""",
}


def data_of(name: str) -> dict[str, Any]:
    if name == "Logistic regression":
        rng = np.random.default_rng(0)
        return {"N": 1_000, "x": rng.normal(size=(1_000, 10)), "y": rng.integers(2, size=1_000)}
    table = pd.read_csv(tables_folder() / f"{name.lower().replace(' ', '-')}.csv")
    return {"N": len(table)} | {key: table[key].to_numpy() for key in table.select_dtypes("number")}


def in_numpyro(name: str, data: dict[str, Any]) -> None:
    import jax.numpy as jnp
    from numpyro import deterministic, factor, sample
    from numpyro import distributions as dist

    rows = [data["N"]]
    if name == "Eight schools":
        mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
        theta = deterministic("theta", mu + tau * sample("z", dist.Normal().expand(rows)))
        sample("y", dist.Normal(theta, data["sigma"]), obs=data["y"])
    elif name == "Pumps":
        alpha, beta = sample("alpha", dist.Exponential(1)), sample("beta", dist.Gamma(0.1, 1))
        theta = sample("theta", dist.Gamma(alpha, beta).expand(rows))
        sample("y", dist.Poisson(theta * data["time"]), obs=data["failures"])
    elif name == "Rat tumours":
        flat = dist.ImproperUniform(dist.constraints.positive, (), ())
        alpha, beta = sample("alpha", flat), sample("beta", flat)
        factor("prior", -2.5 * jnp.log(alpha + beta))
        theta = sample("theta", dist.Beta(alpha, beta).expand(rows))
        sample("y", dist.Binomial(data["rats"], theta), obs=data["tumours"])
    elif name == "Logistic regression":
        beta = sample("beta", dist.Normal().expand([10]))
        sample("y", dist.Bernoulli(logits=data["x"] @ beta), obs=data["y"])
    else:
        mu, tau = sample("mu", dist.Normal(0, 1000)), sample("tau", dist.Gamma(0.001, 0.001))
        b = sample("b", dist.Normal(mu, tau**-0.5).expand(rows))
        sample("y", dist.Binomial(data["operations"], logits=b), obs=data["deaths"])


def in_stan(code: str, data: dict[str, Any]) -> Any:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model.stan")).write_text(code)
        return from_stan(path, data)


def seconds_of(task: str, language: str, name: str) -> float:
    derive(from_function(lambda v: -(v["x"] ** 4), {"x": "real"})).table()
    data = data_of(name)
    if language == "Stan":
        model = in_stan(PROGRAMS[name], data)
    else:
        import numpyro.infer  # noqa: F401
    start = time.perf_counter()
    if language == "NumPyro":
        model = from_numpyro(in_numpyro, name, data)
    if task == "derive":
        exact = derive(model)
        assert exact.method != "partial"
        exact.table()
    else:
        model.sampler("")(NUTS)
    return time.perf_counter() - start


def beside_nuts(language: str) -> None:
    for name in PROGRAMS:
        command = [sys.executable, __file__, str(tables_folder()), language, name]
        times = (float(subprocess.check_output([*command, task])) for task in ("derive", "sample"))
        show(f"{name} in {language}, derive beside NUTS", *times)


def first_uses() -> None:
    in_stan(PROGRAMS["Pumps"], data_of("Pumps"))
    for name, code in PROGRAMS.items():
        # An unused constant makes the program new to the cache.
        new = f"transformed data {{ real c{uuid.uuid4().hex} = 1; }} parameters"
        start = time.perf_counter()
        in_stan(code.replace("parameters", new, 1), data_of(name))
        print(f"{name}, first use: {time.perf_counter() - start:.3g} s", flush=True)


if __name__ == "__main__":
    match sys.argv[2:]:
        case ["Stan" | "NumPyro" as language]:
            beside_nuts(language)
        case ["compile"]:
            first_uses()
        case [language, name, task]:
            print(seconds_of(task, language, name))
        case _:
            raise SystemExit(__doc__)

"""Averaging over naive structures, and explaining away."""

from importlib.resources import files
from itertools import combinations
from pathlib import Path

import pandas as pd

from analytic import NetworkPosterior, average
from twinbayes import fit, query

DAY = {"Outlook": "Sunny", "Temperature": "Cool", "Humidity": "High", "Wind": "Strong"}
table = pd.read_csv(files("twinbayes") / "data/play-tennis.csv")

model = fit(table, target="PlayTennis", structure="averaged")
print("Arc posteriors:", {name: round(p, 6) for name, p in model.arc_posterior.items()})
print(f"P(No) {model.predict(DAY)['P(No)'][0]:.6f}; log evidence {model.log_evidence:.6f}")

naive, day = model.network, model.network.code([DAY])
rows = naive.code(table.to_dict("records"))
dropped = (names for size in range(5) for names in combinations(DAY, size))
sixteen = [NetworkPosterior.fit(naive.with_parents(dict.fromkeys(n, ())), rows) for n in dropped]
brute = average(sixteen)
shortcut = brute.mixture.weights @ [one.predict(day)[0, 0] for one in sixteen]
print(
    f"By enumeration {brute.predict(day)[0, 0]:.6f}; averaging class probabilities {shortcut:.6f}"
)

for given in ({"Fever": "yes"}, {"Fever": "yes", "Cold": "yes"}):
    flu = query(Path(__file__).with_name("flu.toml"), "Flu", given)
    print(f"P(Flu | {', '.join(given)}) = {flu.probability({'Flu': 'yes'}):.6f}")

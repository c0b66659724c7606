"""The naive network under three priors, and its two kinds of class probability.

Give a folder with mushroom.csv and votes.csv as the argument to see their evidences too.
"""

import sys
from importlib.resources import files
from pathlib import Path

import numpy as np

from twinbayes import fit

DATA = files("twinbayes") / "data"
DAY = {"Outlook": "Sunny", "Temperature": "Cool", "Humidity": "High", "Wind": "Strong"}

for prior in ("ml", "m:3", "k2"):
    model = fit(DATA / "play-tennis.csv", target="PlayTennis", prior=prior)
    day = model.network.code([DAY])
    no, yes = np.exp(model.posterior.log_joint(day)[0])
    print(f"{prior}: joint with Yes {yes:.6f}, with No {no:.6f}; P(No) {no / (no + yes):.6f}")

print(f"Given only Sunny: {model.predict({'Outlook': 'Sunny'})['P(No)'][0]:.6f}, which is 6/11")

rng = np.random.default_rng(1)
draws = [model.posterior.draw(rng).predict(day)[0, 0] for _ in range(4000)]
low, high = np.quantile(draws, [0.025, 0.975])
print(f"P(No | day, theta) is another quantity: mean {np.mean(draws):.2f}, {low:.2f} to {high:.2f}")

titanic = fit(DATA / "titanic-counts.csv", target="Survived", weight="Freq")
print(f"Log evidence: PlayTennis {model.log_evidence:.6f}, Titanic {titanic.log_evidence:.6f}")
for folder in sys.argv[1:]:
    for name in ("mushroom", "votes"):
        print(f"{name}: {fit(Path(folder, f'{name}.csv'), target='class').log_evidence:.6f}")

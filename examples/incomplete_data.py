"""Missing labels, and a hidden Markov model."""

import pandas as pd

from analytic.markov import HiddenMarkov
from twinbayes import fit

table = pd.DataFrame(
    {
        "colour": ["red", "red", "blue", "blue", "blue", "red", "blue"],
        "size": list("SLSLLSL"),
        "class": ["yes", "yes", "yes", "no", "no", None, None],
    }
)
model = fit(table, target="class")
p_yes = model.predict({"colour": "red", "size": "S"})["P(yes)"][0]
print(f"{model.method}: log evidence {model.log_evidence:.6f}, P(yes | red, S) {p_yes:.6f}")

chain = HiddenMarkov(
    start=[0.5, 0.5], transition=[[0.7, 0.3], [0.3, 0.7]], emission=[[0.9, 0.1], [0.2, 0.8]]
)
seen = [0, 0, 1, 0, 0]
print(f"Log likelihood {chain.log_likelihood(seen):.6f}; best path {chain.best_path(seen)}")
print("Smoothed P(state 0):", chain.smooth(seen)[:, 0].round(4))

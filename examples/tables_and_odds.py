"""Conditional probabilities, Bayes' rule and odds ratios, from counts."""

from importlib.resources import files

import pandas as pd

from analytic import ProbabilityTable, bayes_rule

table = ProbabilityTable({"row": ["in", "out"], "column": ["in", "out"]}, [[2, 10], [6, 32]])
row, column = {"row": "in"}, {"column": "in"}
by_rule = bayes_rule(
    likelihood=table.probability(column, given=row),
    prior=table.probability(row),
    evidence=table.probability(column),
)
print(f"P(row | column): {table.probability(row, column):.2f} directly, {by_rule:.2f} by the rule")

aboard = ProbabilityTable.from_frame(
    pd.read_csv(files("twinbayes") / "data/titanic-counts.csv"), "Freq"
)
women = aboard.odds_ratio_posterior({"Survived": "Yes"}, {"Sex": "Female"})
print(f"Log odds ratio of survival, women to men: {women.log_mean:.6f}, sd {women.log_sd:.6f}")

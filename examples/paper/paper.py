"""From a model to a table and two figures, which page.tex sets on a page."""

import matplotlib.pyplot as plt
import pymc as pm

from twinbayes import verify

with pm.Model(coords={"shift": ["morning", "evening", "night"]}) as model:
    rate = pm.Gamma("rate", 2, 0.5, dims="shift")
    pm.Poisson("calls", rate, observed=[[7, 3, 1], [9, 0, 0], [6, 5, 2], [8, 4, 0]])

result = verify(model)
result.assert_agrees()
result.write_table("table.tex")
with plt.style.context({"font.family": "serif"}):
    result.write_plots("figures", "pdf", size=(3.1, 2.2), named=True)

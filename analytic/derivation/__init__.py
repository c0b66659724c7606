"""An exact posterior from a density alone.

Conditionals are read off the density's values and confirmed (`conditionals`, `confirm`), then
integrated out (`collapse`). What is left is summed or integrated (`sums`, `quadrature`). `solve`
does this for each independent group, and `posterior` puts the groups together.
"""

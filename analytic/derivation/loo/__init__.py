"""Leave-one-out predictive densities, as ratios of two evidences.

p(y_i | the others) is 1 over the posterior mean of 1 / p(y_i | parameters). That has no variance
for an influential point, so its mean is taken exactly over the collapsed blocks, and by the nodes
only over what is left.
"""

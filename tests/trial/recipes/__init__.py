"""Models with their posteriors. A recipe takes `Dice`, and returns a `Problem` or a `Dependent`."""

from trial.recipes import bounded, dependent, discrete, multivariate, pairs, priors

# Each recipe with its weight.
UNIVARIATE = pairs.RECIPES | bounded.RECIPES | discrete.RECIPES | priors.RECIPES
MULTIVARIATE = multivariate.RECIPES
DEPENDENT = dependent.RECIPES

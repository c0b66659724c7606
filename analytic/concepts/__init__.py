"""Learning over a finite hypothesis space."""

from analytic.concepts import pac
from analytic.concepts.posterior import HypothesisPosterior
from analytic.concepts.trees import DecisionTree, mdl_tree
from analytic.spec.hypotheses import HypothesisSpace

__all__ = ["DecisionTree", "HypothesisPosterior", "HypothesisSpace", "mdl_tree", "pac"]

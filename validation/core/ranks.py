"""Where the truth ranked among a sampler's draws, over many simulated data sets."""

from dataclasses import dataclass

from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class Ranks:
    """One quantity's ranks, which are uniform if the sampler is right.

    Attributes
    ----------
    levels
        A rank for each simulation, scaled to lie between 0 and 1.
    meaning
        What was ranked among what, as the label of an axis.
    """

    name: str
    levels: Array
    meaning: str

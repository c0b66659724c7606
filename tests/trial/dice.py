"""The random choices of one case, and a record of them."""

from collections import defaultdict

import numpy as np

# Each table maps a range to its weight. The heavy corners are present but rare.
LENGTHS = {(1, 1): 8, (2, 10): 52, (11, 100): 26, (101, 1000): 6, (10_000, 10_000): 3}
DIMENSIONS = {(2, 3): 45, (4, 10): 33, (11, 20): 8, (40, 40): 4}
OBSERVATIONS = {
    (0, 0): 5,
    (1, 1): 8,
    (2, 30): 52,
    (31, 1000): 24,
    (1001, 30_000): 5,
    (10**6, 10**6): 2,
}
MOST_VALUES = 10**6


class Dice:
    """A seeded generator that notes each choice under the name of its factor."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.factors = defaultdict(list)
        self.shape = ()
        self.small = False  # Few entries, for cases that keep thousands of draws of each.
        self.float32 = False  # Sizes and scales that single precision can carry.

    def note(self, factor, level):
        if level not in self.factors[factor]:
            self.factors[factor].append(level)

    def choose(self, options):
        """One of a list, or of a dict's keys by their weights, without noting it."""
        weights = options if isinstance(options, dict) else dict.fromkeys(options, 1)
        shares = np.array(list(weights.values())) / sum(weights.values())
        return list(weights)[self.rng.choice(len(shares), p=shares)]

    def pick(self, factor, options):
        level = self.choose(options)
        self.note(factor, level)
        return level

    def count(self, factor, ranges, most):
        low, high = self.choose({ends: w for ends, w in ranges.items() if ends[1] <= most})
        self.note(factor, str(low) if low == high else f"{low} to {high}")
        return int(self.rng.integers(low, high + 1))

    def entries(self):
        """Settle whether the variable is a scalar or a vector, for `uniform` and `positive`."""
        if self.rng.random() < 0.6:
            self.note("length", "scalar")
            self.shape = ()
        else:
            most = 10 if self.float32 else 100 if self.small else 10_000
            self.shape = (self.count("length", LENGTHS, most),)

    def dimension(self, most=40):
        return self.count("dimension", DIMENSIONS, most)

    def observations(self, width=None, most=MOST_VALUES):
        """A number of rows, of `width` values each."""
        width = width or int(np.prod(self.shape))
        most = 30 if self.float32 else 1000 if self.small else most
        return self.count("observations", OBSERVATIONS, min(most, MOST_VALUES // width))

    def rows(self):
        """The shape of the data: a row of entries for each observation."""
        return (self.observations(), *self.shape)

    def uniform(self, low, high):
        return self.rng.uniform(low, high, self.shape)[()]

    def positive(self, low=0.3, high=30):
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def scale(self):
        powers = {0: 1} if self.float32 else {-8: 2, -5: 1, -2: 1, 0: 5, 2: 1, 5: 1, 8: 2}
        power = self.choose(powers)
        self.note("scale", f"1e{power}")
        return np.float64(10.0**power)

    def location(self, scale):
        distances = {0: 1} if self.float32 else {0: 6, 3: 1, 6: 1}
        power = self.choose(distances)
        self.note("location", f"1e{power} scales from 0")
        return scale * (self.choose([-1, 1]) * 10.0**power + self.uniform(-2, 2))

"""The version space, the Bayes optimal classifier and PAC sample sizes."""

from analytic.concepts import HypothesisPosterior, HypothesisSpace, pac

attributes = {
    "sky": ["sunny", "cloudy", "rainy"],
    "air": ["warm", "cold"],
    "humidity": ["normal", "high"],
    "wind": ["strong", "weak"],
    "water": ["warm", "cool"],
    "forecast": ["same", "change"],
}
space = HypothesisSpace.conjunctions(attributes)
belief = HypothesisPosterior.start(space)
for day, enjoyed in (
    ("sunny warm normal strong warm same", True),
    ("rainy cold high strong warm change", False),
    ("sunny warm high strong cool change", True),
):
    belief = belief.update(dict(zip(attributes, day.split(), strict=True)), enjoyed)
    print(f"{len(belief.version_space)} hypotheses left, each {belief.probabilities.max():.4f}")

three = HypothesisSpace.of({"h1": lambda _: "+", "h2": lambda _: "-", "h3": lambda _: "-"}, "+-")
belief = HypothesisPosterior.start(three, [0.4, 0.3, 0.3])
print(
    f"MAP is {belief.map}, which says +; the optimal classifier says - with "
    f"{belief.predict(None)['-']:.1f}"
)

sizes = [
    own(len(space), 0.1, 0.05) for own in (pac.consistent_sample_size, pac.agnostic_sample_size)
]
print(f"For {len(space)} hypotheses: {sizes[0]} and {sizes[1]} examples")

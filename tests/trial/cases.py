"""From a seed to a case: the kind of claim, the recipes, the slip and the spelling."""

from dataclasses import replace
from functools import partial

import pymc as pm

from trial import chains, exported, kernels, storing
from trial.dice import Dice
from trial.laws import sample_each
from trial.recipes import DEPENDENT, MULTIVARIATE, UNIVARIATE
from trial.records import Attempt, Case, precision
from trial.slips import differs_in_density, differs_in_draws, wrong_law
from trial.writing import Writer, add_barren, add_bystanders

KINDS = {
    "marginal": 33,
    "marginal beside unclaimed": 8,
    "joint": 8,
    "log_density": 18,
    "dependent marginals": 4,
    "dependent log_density": 4,
    "draws": 25,
}
FLOATS = {"float64": 19, "float32": 1}
EXPORTED = {"any distribution in a regression": 22, "any distribution as a prior": 8}


def generate(seed):
    dice = Dice([seed, 1])
    kind = dice.choose(EXPORTED | {"a known posterior": 70})
    return exported.case(seed, dice, kind) if kind in EXPORTED else known_posterior(seed)


def known_posterior(seed, plain=False):
    """`plain` leaves out barren variables and unusual chains, which are chosen last."""
    dice = Dice(seed)
    kind = dice.pick("claim", KINDS)
    if kind == "draws":
        return draws_case(seed, dice, plain)
    case = (dependent_case if kind.startswith("dependent") else independent_case)(seed, dice, kind)
    if not (plain or case.float32) and dice.rng.random() < 0.25:
        with case.model:
            add_barren(dice)
    return replace(case, factors=dict(dice.factors))


def cook(dice, recipes):
    recipe = dice.choose(recipes)
    dice.note("recipe", recipe.__name__)
    dice.shape = ()
    return recipe(dice)


def any_problem(dice):
    problem = cook(dice, UNIVARIATE if dice.float32 else UNIVARIATE | MULTIVARIATE)
    dice.note("posterior", problem.posterior.name)
    return problem


def problem_with_slip(dice, differs):
    """A problem and a wrong law for it. A problem that no slip changes enough is drawn again."""
    noted = set(dice.factors)
    while True:
        problem = any_problem(dice)
        wrong = wrong_law(problem, dice, differs)
        if wrong is not None:
            return problem, wrong
        for factor in set(dice.factors) - noted:
            del dice.factors[factor]


def independent_case(seed, dice, kind):
    dice.float32 = dice.pick("floatX", FLOATS) == "float32"
    problem, wrong_x = problem_with_slip(dice, differs_in_density)
    problems = {"x": problem}
    if kind == "joint" or (kind == "log_density" and dice.rng.random() < 0.2):
        dice.small = True
        problems[dice.choose(["a", "z"])] = any_problem(dice)

    # A log density must cover every free variable, and masked values are free variables.
    writers = {name: Writer(dice, name, may_mask=kind != "log_density") for name in problems}
    with precision(dice.float32), pm.Model() as model:
        for name in sorted(problems):
            problems[name].write(writers[name])
        if kind == "marginal beside unclaimed":
            add_bystanders(dice)

    truth = {name: problem.posterior for name, problem in problems.items()}
    slipped = truth | {"x": wrong_x}
    right, wrong = Attempt(truth), Attempt(slipped)
    if kind == "log_density":
        writing = dice.pick("log_density", kernels.writings(problem.posterior))
        beside = truth if dice.pick("right marginals too", {"no": 5, "yes": 1}) == "yes" else {}
        right = Attempt(beside, kernels.log_density(truth, writing))
        wrong = Attempt(beside, kernels.log_density(slipped, writing))

    return Case(
        *(
            seed,
            dict(dice.factors),
            right,
            wrong,
            truth,
            model,
            partial(sample_each, truth),
            partial(sample_each, slipped),
        ),
        # A claimed variable does not separate from the masked values that it explains.
        settled_by_density=not any(writer.masked for writer in writers.values()),
        tabled=all(problem.tabled for problem in problems.values()),
    )


def dependent_case(seed, dice, kind):
    problem = cook(dice, DEPENDENT)
    with pm.Model() as model:
        problem.write(Writer(dice, "x"))
    if kind == "dependent marginals":
        laws = problem.wrong_marginals[dice.pick("slip", list(problem.wrong_marginals))]
        right, wrong = Attempt({name: problem.marginals[name] for name in laws}), Attempt(laws)
    else:
        joint = problem.wrong_joints[dice.pick("slip", list(problem.wrong_joints))]
        right, wrong = Attempt({}, problem.joint), Attempt({}, joint)
    return Case(
        *(seed, dict(dice.factors), right, wrong, problem.marginals, model, problem.sample),
        settled_by_density=kind == "dependent log_density",
        tabled=True,
    )


def draws_case(seed, dice, plain):
    dice.small = True
    storage = dice.pick("storage", storing.STORAGES)
    problem, wrong_x = problem_with_slip(dice, differs_in_draws)
    law = problem.posterior
    truth, exact = {"x": law}, storing.chains(law, dice)
    right = Attempt(truth, draws={"x": storing.stored(exact, storage)})
    wrong = Attempt({"x": wrong_x}, draws=right.draws)

    spoilers = storing.spoilers(law)
    if spoilers and dice.rng.random() < 0.15:
        del dice.factors["slip"]
        spoiled = spoilers[dice.pick("slip", list(spoilers))](exact, law, dice.rng)
        wrong = Attempt(truth, draws={"x": storing.stored(spoiled, storage)})
    elif not plain and (forms := chains.forms(law)) and dice.rng.random() < 0.6:
        right, wrong = forms[dice.pick("chains", list(forms))](right, wrong, dice)
    return Case(seed, dict(dice.factors), right, wrong, truth)

"""Claims as they are written, such as ``rate ~ gamma(shape=10, rate=7/2)``.

The text is parsed, and its arithmetic is worked out here. None of it is ever run as Python.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import product

import numpy as np

from analytic.distributions.families import FAMILIES, NamedFamily
from analytic.distributions.members import named_member
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen, InputError, require_known, unknown_name
from analytic.spec.density import FreeVariable
from validation.core.formula import Applied, Term, term_of

type Values = Mapping[str, Array]

# Characters: of a claim, and of the part that a message quotes.
_LONGEST, _SHOWN = 100_000, 70
_CLAIM = re.compile(r"([^=~]+)[=~]\s*([A-Za-z][\w-]*)\s*(\(.*\))", re.DOTALL)
#: What a claim in numbers may use. Only a claim in symbols has the other signs and functions.
_OF_NUMBERS: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_OF_NUMBERS |= {"^": np.power, "sqrt": np.sqrt, "exp": np.exp, "log": np.log}
_CONSTANTS = {"pi": np.pi, "inf": np.inf, "Inf": np.inf}
_MINUS_SIGN = "\u2212"


@dataclass(frozen=True, eq=False)
class WrittenClaim:
    """One parsed claim.

    Attributes
    ----------
    label, squared, of_exp
        The variable or entry, and whether the claim is about its square, or about its exponential.
    given
        The variables that a conditional depends on.
    symbolic
        Whether it names data or functions of arrays, and so is about all their values.
    """

    text: str
    label: str
    squared: bool
    given: Sequence[str]
    family: NamedFamily
    parameters: Mapping[str, Term]
    of_exp: bool = False
    symbolic: bool = False

    @property
    def variable(self) -> str:
        return self.label.partition("[")[0].strip()

    def numbers(self, state: Values) -> dict[str, Array]:
        return {name: value_of(term, state) for name, term in self.parameters.items()}


@dataclass(frozen=True)
class Stated:
    """The claims as `verify` takes them."""

    claims: dict[str, Frozen] = field(default_factory=dict)
    conditionals: dict[str, Callable[[Values], Frozen]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@contextmanager
def about(text: str) -> Iterator[None]:
    """Quote the claim in any error of the block."""
    try:
        yield
    except InputError as error:
        shown = text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
        raise InputError(f"in the claim {shown!r}: {error}") from error


def parse_claims(
    texts: Sequence[str], symbols: Collection[str] = (), variables: Collection[str] = ()
) -> list[WrittenClaim]:
    """A text may hold several claims, each from the start of a line.

    A model's `symbols` and `variables` may stand in the parameters.
    """
    pieces = (re.split(r"(?<=\))[ \t\r]*\n(?=[^=~\n]+(?:~|=\s*[\w-]+\())", text) for text in texts)
    return [parse_claim(piece, symbols, variables) for own in pieces for piece in own]


def parse_claim(
    text: str, symbols: Collection[str] = (), variables: Collection[str] = ()
) -> WrittenClaim:
    text = text.strip()
    with about(text):
        if len(text) > _LONGEST:
            raise InputError(f"it is longer than {_LONGEST:,} characters")
        if not (match := _CLAIM.fullmatch(text)):
            raise InputError("write NAME=FAMILY(...), as in rate=gamma(shape=10, rate=3.5)")
        label, bar, conditions = map(str.strip, match[1].partition("|"))
        given = [name.strip() for name in conditions.split(",")] if bar else []
        if not all([label, *given]):
            raise InputError("a variable's name is missing")
        family, squared = _family(match[2]), label.endswith("^2")
        label = label.removesuffix("^2")
        if of_exp := label not in variables and bool(re.fullmatch(r"exp\(.+\)", label)):
            label = label[4:-1].strip()
        worded = [n for n in variables if n not in _CONSTANTS and re.search(r"[^\W\d]", n)]
        parameters, read = _parameters(match[3], [*given, *symbols, *worded], family)
        given = [n for n in dict.fromkeys([*given, *read]) if n in variables or n not in symbols]
        of_arrays = {*operations_in(parameters.values())} - _OF_NUMBERS.keys()
        symbolic = bool(symbols and read and (of_arrays or {*read} - {*given}))
        family.require_parameters(set(parameters), squared=squared)
        if of_exp and not family.of_square:
            raise InputError("only gamma and inverse_gamma can be claimed for an exponential")
        claim = WrittenClaim(text, label, squared, given, family, parameters, of_exp, symbolic)
        numbers = {} if symbolic else claim.numbers(dict.fromkeys(given, np.ones(())))
        if numbers and not given:
            named_member(family, numbers, squared=squared, of_exp=of_exp)
    return claim


def _family(word: str) -> NamedFamily:
    def plain(name: str) -> str:
        return re.sub("[-_]", "", name.casefold())

    for family in FAMILIES.values():
        if plain(family.name) == plain(word):
            return family
    raise unknown_name("family", word, FAMILIES)


def _parameters(
    call: str, names: Sequence[str], family: NamedFamily
) -> tuple[dict[str, Term], list[str]]:
    """Parse ``(shape=..., rate=...)`` into terms. Also return which of `names` occur in them."""
    stand_ins = dict[str, str]()

    def stand_in(match: re.Match[str]) -> str:
        stand_ins[own := f"_given_{names.index(match[1])}"] = match[1]
        return own

    if names:
        # A variable's name need not be one of Python's, and derive writes 2 tau for 2 * tau.
        any_name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        call = re.sub(rf"(?<![\w.])({any_name})(?!\w|\s*=(?!=)|\()", stand_in, call)
        call = re.sub(r"(?<=\d) +(?=_given_)", "*", call).replace("'", ".T")
    if "..." in call:
        raise InputError(
            "it is abridged; derive's --json has all the numbers, and a formula names a long "
            "array if that is pm.Data"
        )
    if "#" in call:
        raise InputError("it has a #")
    call = " ".join(call.replace("^", "**").replace(_MINUS_SIGN, "-").split())
    try:
        with quiet():
            tree = ast.parse(f"_{call}", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = None
    if not isinstance(tree, ast.Call) or not isinstance(tree.func, ast.Name):
        raise InputError(f"it cannot be read; write {family.usage}, with decimal points")
    # A keyword further in, as in var(y, ddof=1), would be ignored.
    keywords = [node for node in ast.walk(tree) if isinstance(node, ast.keyword)]
    if tree.args or len({each.arg for each in tree.keywords} - {None}) < len(keywords):
        raise InputError(f"name each parameter once: {family.usage}; a function takes no keywords")
    terms = {str(each.arg): term_of(each.value, _CONSTANTS | stand_ins) for each in tree.keywords}
    return terms, [*stand_ins.values()]


def operations_in(terms: Iterable[Term]) -> list[str]:
    """Return the sign or the name of each operation outside the lists."""
    outer = [each for each in terms if isinstance(each, Applied) and each.function != "c"]
    return [name for each in outer for name in (each.function, *operations_in(each.arguments))]


@np.errstate(all="ignore")
def value_of(term: Term, state: Values) -> Array:
    """Evaluate a term in NumPy. `state` has the values of the variables that it names."""
    values = [value_of(each, state) for each in term.arguments] if isinstance(term, Applied) else []
    try:
        match term:
            case int() | float():
                return np.array(float(term))
            case str() if term in state:
                return np.asarray(state[term], float)
            case Applied("c") if values:
                return np.stack(values)
            case Applied(name) if name in _OF_NUMBERS and len(values) == _OF_NUMBERS[name].nin:
                return np.asarray(_OF_NUMBERS[name](*values))
    except (ValueError, OverflowError):
        raise InputError("its lists differ in length, or a number is too large") from None
    raise InputError(
        "a parameter must be a number, a [list], or arithmetic with + - * / ^, sqrt, exp and log"
    )


def is_table(claim: WrittenClaim, variable: FreeVariable) -> bool:
    """Whether it is about several Dirichlet rows, of which SciPy has only each entry's Beta."""
    return claim.family.name == "dirichlet" and len(variable.shape) > 1


def stated(written: Sequence[WrittenClaim], variables: Mapping[str, FreeVariable]) -> Stated:
    """Join the claims about each variable's entries, and make distributions of them."""
    groups: dict[tuple[str, bool], list[WrittenClaim]] = defaultdict(list)
    for claim in written:
        siblings = (other.label for other in written if other.variable == claim.variable)
        whole = all(label in variables for label in siblings)
        groups[claim.label if whole else claim.variable, bool(claim.given)].append(claim)
    result = Stated()
    for (name, conditional), claims in groups.items():
        first = claims[0]
        with about(first.text):
            require_known("variable", [name, *(n for c in claims for n in c.given)], variables)
            ordered, shape = _in_order(name, claims, variables[name])
            if conditional and is_table(first, variables[name]):
                raise InputError(
                    "the conditional of a Dirichlet table can be claimed only in symbols"
                )
            if conditional:
                result.conditionals[name] = partial(_joined, ordered, shape)
            else:
                result.claims[name] = _joined(ordered, shape, {})
        if is_table(first, variables[name]):
            result.notes.append(f"the rows of {name} were checked by each entry's Beta marginal")
    return result


def _in_order(
    name: str, claims: Sequence[WrittenClaim], variable: FreeVariable
) -> tuple[list[WrittenClaim], tuple[int, ...]]:
    """Return the claims in the order of the entries, and the shape that those make.

    Entries go by the model's labels, or count from 0 or 1: with all of them, there is no doubt.
    """
    first, by_label = claims[0], {"".join(claim.label.split()): claim for claim in claims}
    if len(by_label) < len(claims) or (len(claims) > 1 and any(c.label == name for c in claims)):
        raise InputError(f"{name} is claimed twice")
    if first.label == name:
        return [first], ()
    if len({(c.family, c.squared, c.of_exp, frozenset(c.parameters)) for c in claims}) > 1:
        raise InputError(f"all entries of {name} must have one family and the same parameters")
    shape = variable.shape[: max(len(variable.shape) - first.family.axes, 0)]
    if shape and np.prod(shape) == len(claims):
        spellings = [[*variable.coords.values()][: len(shape)]]
        spellings += [[range(start, start + size) for size in shape] for start in (0, 1)]
        for axes in spellings:
            entries = (f"{name}[{','.join(map(str, index))}]" for index in product(*axes))
            labels = ["".join(entry.split()) for entry in entries]
            if sorted(labels) == sorted(by_label):
                return [by_label[label] for label in labels], shape
    raise InputError(
        f"{name} has shape {variable.shape}: claim every entry of it, or all at once with lists, "
        f"as in {name}=normal(mean=[0, 1], sd=2)"
    )


def _joined(claims: Sequence[WrittenClaim], shape: tuple[int, ...], state: Values) -> Frozen:
    """Return one distribution from the claims about a variable's entries, at `state`."""
    first, each = claims[0], [claim.numbers(state) for claim in claims]
    given = each[0]
    if shape:
        if any(own[key].shape != given[key].shape for own in each for key in given):
            raise InputError("the entries' parameters differ in length")
        given = {
            key: np.reshape([own[key] for own in each], shape + given[key].shape) for key in given
        }
    dist = named_member(first.family, given, squared=first.squared, of_exp=first.of_exp)
    # So that a diagnosis can speak of the parameters that were written, and not of SciPy's.
    dist.written = tuple(given)
    return dist

"""Turns the flags of the ``conjugate`` command into a prior, data and a claim, and checks them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypeGuard, cast

import numpy as np

from analytic.families import FAMILIES, DirichletCategorical, Family, FamilyMixture, Summary
from analytic.families.base import KNOWN
from analytic.families.improper import (
    Improper,
    named_prior,
    prior_names,
    reaches_a_limit,
    spread_over,
)
from analytic.spec import Array, InputError, require_known, unknown_name
from analytic.spec.observations import numbers
from twinbayes.commands.flags import FamilyFlags
from twinbayes.commands.signatures import as_list
from twinbayes.derivations.conjugate import conjugate
from twinbayes.parsing import Fields
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import Chunk, Column, ReadOptions
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.opening import parts_of
from twinbayes.tables.schema import case_variant_notes
from validation.core.keywords import split
from validation.core.settings import Settings
from validation.result import Result

_INFINITE = re.compile(r"\binf(inity)?\b", re.IGNORECASE)


def describe_families() -> list[tuple[str, str, str]]:
    """Return each family's name, its parametrisation and the options that it needs."""
    described = []
    for name, family in FAMILIES.items():
        known = [*_fields(family, "--known")]
        known += [key for key in family.conditions if key in ("trials", "exposure")]
        usage = "--prior " + ",".join(f"{key}=" for key in _fields(family, "--prior"))
        usage += "".join(f" --known {key}=" for key in known)
        if "predictors" in family.conditions:
            usage += " --predictor COL"
        usage += "".join(f" [--summary {'=,'.join(form)}=]" for form in family.summaries[:1])
        described.append((name, " ".join(str(family.__doc__).split()), usage))
    return described


def check_family(options: Mapping[str, object]) -> Result:
    own, files, spelling, settings = split(options, FamilyFlags, ReadOptions, Spelling, Settings)
    flags, reading = FamilyFlags(**own), ReadOptions(**files)
    require_known("family", [flags.family], FAMILIES)
    _require_at_most_matrices(flags)
    family, known = FAMILIES[flags.family], dict(flags.known or {})
    # What is known of each observation goes with the data, and the rest with the prior.
    per_observation = [*family.conditions, "weights"]
    labelled = ["levels"] if family is DirichletCategorical else []
    knowable = dict.fromkeys([*_fields(family, "--known"), *per_observation, *labelled])
    require_known(f"--known parameter of {family.name}:", known, knowable)
    conditions = {key: known.pop(key) for key in per_observation if key in known}
    if "sd" in conditions and not (isinstance(sd := conditions["sd"], list) or _is_name(sd)):
        known["sd"] = conditions.pop("sd")

    reader = _DataReader(flags, family, reading, Spelling(**spelling))
    data: Array | Summary
    if flags.summary is None:
        data, conditions, width = reader.read(conditions, known.pop("levels", None))
    elif flags.data is None and not (flags.table or flags.column or flags.predictor):
        data = Summary(**flags.summary)
        width = data.width
    else:
        raise InputError("give either the data or their summary")
    if "sd" in conditions:
        # Each observation has its own, and the predictive takes the last one's.
        known["sd"] = np.ravel(numbers(conditions["sd"], "sd"))[-1:].sum()

    prior = _prior(family, flags.prior, _required(family, known, "--known", width), width)
    claims = [_sized(family, part, width) for part in as_list(flags.claim or [])]
    claim = claims if isinstance(prior, FamilyMixture) else _joined(claims)
    settings |= {"digits": flags.digits, "draws_file": _draws(flags, reading)}
    result = conjugate(prior, data, claim=claim, **conditions, **settings)
    return replace(result, notes=(*reader.notes, *result.notes))


def _require_at_most_matrices(flags: FamilyFlags) -> None:
    parts = [*as_list(flags.prior), flags.known, *as_list(flags.claim), flags.summary]
    named = [pair for part in parts if isinstance(part, dict) for pair in part.items()]
    for name, value in [("the data", flags.data), *named]:
        if any(isinstance(cell, list | dict) for row in as_list(value) for cell in as_list(row)):
            raise InputError(f"{name} must be one value, a list, or a list of rows")


def _fields(family: type[Family], flag: str) -> dict[str, str]:
    """Return the family's fields that `flag` gives, by their names on the command line."""
    names = [name for name in family.domains() if name.startswith(KNOWN) == (flag == "--known")]
    return {name.removeprefix(KNOWN): name for name in names}


def _required(family: type[Family], given: Fields, flag: str, width: int) -> dict[str, Any]:
    """Return the values of the fields that `flag` must give."""
    fields = _fields(family, flag)
    require_known(f"{flag} parameter of {family.name}:", given, fields)
    if absent := [name for name in fields if name not in given]:
        raise InputError(f"{family.name} needs {flag} {','.join(f'{n}=...' for n in absent)}")
    return _sized(family, {name: given[word] for word, name in fields.items()}, width)


def _sized(family: type[Family], values: Fields, width: int) -> dict[str, Any]:
    """One number stands for a constant vector, or for that multiple of the identity."""
    arrays = {name: numbers(value, name.removeprefix(KNOWN)) for name, value in values.items()}
    domains = family.domains()
    return {name: spread_over(x, domains.get(name, "real"), width) for name, x in arrays.items()}


def _prior(
    family: type[Family], prior: str | Fields | list[Fields], known: dict[str, Any], width: int
) -> Family | Improper[Family] | FamilyMixture:
    if isinstance(prior, str):
        return named_prior(family, prior, width=width, **known)
    if isinstance(prior, dict):
        endless = [name for name, value in prior.items() if _INFINITE.search(str(value))]
        if endless and "flat" in prior_names(family):
            raise InputError(f"{endless[0]} must be finite; for a flat prior, give --prior flat")
        fields = _required(family, prior, "--prior", width) | known
        return Improper(family, **fields) if reaches_a_limit(family, fields) else family(**fields)
    if not prior or not all("weight" in part for part in prior):
        raise InputError("each component of a mixture needs a weight")
    parts = [{key: value for key, value in part.items() if key != "weight"} for part in prior]
    members = [family(**_required(family, part, "--prior", width), **known) for part in parts]
    return FamilyMixture.of(members, numbers([part["weight"] for part in prior], "the weights"))


def _joined(claims: list[dict[str, Any]]) -> dict[str, Any]:
    """Where the prior is no mixture, a repeated --claim adds parameters to the one claim."""
    joined: dict[str, Any] = {}
    for claim in claims:
        if repeated := joined.keys() & claim.keys():
            raise InputError(f"{min(repeated)!r} is given twice")
        joined |= claim
    return joined


def _draws(flags: FamilyFlags, reading: ReadOptions) -> object:
    if not flags.draws_file:
        if flags.rename:
            raise InputError("--rename is about draws, and there is no --draws-file")
        return None
    from twinbayes.draws.reading import read_draws

    # The options of reading are about the table of data, if there is one.
    return read_draws(flags.draws_file, None if flags.table else reading, rename=flags.rename)


def _is_name(value: object) -> TypeGuard[str]:
    """Whether a value that is known of each observation is the name of a column."""
    return isinstance(value, str) and bool(np.isnan(Column.of_text([value]).numbers[0]))


@dataclass(frozen=True)
class _DataReader:
    """Reads the observations, inline or from a table, and gathers `notes` about them."""

    flags: FamilyFlags
    family: type[Family]
    reading: ReadOptions
    spelling: Spelling
    notes: list[str] = field(default_factory=list)

    def read(self, known: Fields, levels: object) -> tuple[Array, dict[str, Any], int]:
        """Return the values, what is known of each, and the length of the family's vectors."""
        flags, family = self.flags, self.family
        predictors, labelled = flags.predictor or [], family is DirichletCategorical
        named = {key: value for key, value in known.items() if _is_name(value)}
        others = [*predictors, *named.values()]
        if bool(flags.table) != bool(flags.column) or bool(flags.table) != (flags.data is None):
            raise InputError(
                "give the data with --data, as a table and --column, or with --summary"
            )
        if predictors and "predictors" not in family.conditions:
            raise InputError(f"{family.name} takes no predictors")
        if others and not flags.table:
            raise InputError(
                f"{others[0]!r} is not a number, and there is no table to have it as a column"
            )
        source = flags.table or self._inline()
        names = flags.column or [*cast(Chunk, source).columns]
        if len(names) > 1 and not family.multivariate:
            raise InputError(f"{family.name} takes one column")
        columns = self._complete_rows(source, names if labelled else [], names + others)

        conditions = known | {key: columns[name] for key, name in named.items()}
        if labelled:
            values, width = self._coded(Column.of_text(columns[names[0]]), levels)
        else:
            rows = np.column_stack([columns[name] for name in names])
            values, width = rows if family.multivariate else rows[:, 0], len(names)
        if "predictors" in family.conditions:
            design = [("the intercept", np.ones(len(values)))] if flags.intercept else []
            design += [(name, columns[name]) for name in predictors]
            if not design:
                raise InputError("a regression without an intercept needs a --predictor")
            order, regressors = zip(*design, strict=True)
            conditions["predictors"], width = np.column_stack(regressors), len(design)
            self.notes.append(f"the coefficients are, in order: {', '.join(order)}")
        return values, conditions, width

    def _inline(self) -> Chunk:
        table, multivariate = np.array(self.flags.data, dtype=object), self.family.multivariate
        if table.ndim > 1 + multivariate or any(isinstance(cell, list) for cell in table.flat):
            needed = "rows of equal length" if multivariate else "one value per observation"
            raise InputError(f"{self.family.name} needs {needed}")
        by_column = np.atleast_2d(table).T if multivariate else [table]
        if not len(by_column):
            raise InputError("there are no data")
        columns = {str(k + 1): Column.of_text(map(str, v)) for k, v in enumerate(by_column)}
        return Chunk(len(by_column[0]), columns, "the data")

    def _complete_rows(
        self, source: Path | Chunk, labels: list[str], names: list[str]
    ) -> dict[str, Array]:
        """Return the named columns, which hold numbers unless they are `labels`."""
        table = Dataset(parts_of(source, replace(self.reading, expected=tuple(names))))
        parts: dict[str, list[Array]] = {name: [] for name in names}
        dropped = 0
        for chunk in map(Chunk.unweighted, table.chunks("Reading")):
            kept = np.ones(chunk.size, dtype=bool)
            # What was typed inline is all data, even NA.
            for name in parts if self.flags.table else ():
                column = chunk.column(name)
                gaps = column.gaps if name in labels else column.number_gaps
                kept &= ~column.spread(gaps(self.spelling), True)
            dropped += int(np.sum(~kept & ~chunk.blank_rows()))
            complete = chunk.take(kept)
            for name, cells in parts.items():
                column = complete.columns[name]
                if name not in labels:
                    complete.refuse(name, ~np.isfinite(column.numbers), "not a finite number")
                values = np.array(column.labels, object) if name in labels else column.numbers
                cells.append(values[column.codes])
        if self.flags.table and not any(map(len, parts[names[0]])):
            raise InputError(f"the table has no row with a value in {', '.join(map(repr, parts))}")
        self.notes.extend(table.notes)
        if dropped:
            self.notes.append(f"{dropped} row(s) with a missing value were left out")
        return {name: np.concatenate(cells) for name, cells in parts.items()}

    def _coded(self, column: Column, declared: object) -> tuple[Array, int]:
        """Number the levels: as declared, as they are if they are 0, 1, 2..., or alphabetically."""
        priors = [prior for prior in as_list(self.flags.prior) if isinstance(prior, dict)]
        size = max((len(as_list(prior.get("alpha"))) for prior in priors), default=1)
        spelled = {self.spelling.key(label): label for label in reversed(column.labels)}
        if declared is None:
            self.notes.extend(case_variant_notes("the data", (), spelled.values(), self.spelling))
            levels = sorted(spelled.values(), key=_alphabetical)
            if size > 1 or self.flags.claim or self.flags.draws_file:
                _require_one_order(column.labels, self.spelling)
            if size > 1 and set(levels) <= set(map(str, range(size))):
                levels = [str(level) for level in range(size)]
        elif any(isinstance(level, list) for level in as_list(declared)):
            raise InputError("levels must be one list")
        else:
            levels = [str(level) for level in as_list(declared)]
        if 1 < size < len(levels) or (declared is not None and 1 < size != len(levels)):
            raise InputError(f"alpha has {size} weights, but there are {len(levels)} levels")
        codes = {self.spelling.key(level): code for code, level in enumerate(levels)}
        if unknown := spelled.keys() - codes.keys():
            raise unknown_name("level", spelled[min(unknown)], levels)
        unseen = ["(never seen)"] * (size - len(levels))
        self.notes.append(f"the levels are, in order: {', '.join([*levels, *unseen])}")
        by_label = np.array([codes[self.spelling.key(label)] for label in column.labels], int)
        return column.spread(by_label, 0), max(size, len(levels))


def _alphabetical(label: str) -> tuple[int, str]:
    return len(label) if label.isdigit() else 0, label


def _require_one_order(labels: Iterable[str], spelling: Spelling) -> None:
    """Capitals sort first, so a slip such as LOW for low could give a level another's weight."""
    seen: dict[str, str] = {}
    for key, (label, *_) in groupby(sorted(set(labels), key=_alphabetical), spelling.key):
        if seen.setdefault(key, label) != label:
            problem = f"{seen[key]!r} and {label!r} are one level, but sort differently"
            raise InputError(f"{problem}; give the order with --known levels=")

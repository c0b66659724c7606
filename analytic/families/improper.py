"""Improper priors, as limits of a family's parameters, and the priors that have a name."""

from dataclasses import fields, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from analytic.families.base import AXES, KNOWN, Data, Domain, Family, Limit, checked_fields
from analytic.numerics.mixture import Mixture
from analytic.spec import Array, InputError, require_known
from analytic.spec.observations import SINGULAR, Conditions, least_eigenvalue


class Improper[Member: Family]:
    """A family's density with parameters at which it has no finite integral.

    Data may still update it to a member of the family. It has no evidence.

    Attributes
    ----------
    limit
        The family at those parameters. Only its `statistics` and its fields mean anything.
    label
        The name that `named_prior` was given, if it made this prior.

    Examples
    --------
    >>> from analytic.families import GammaPoisson, Improper
    >>> Improper(GammaPoisson, shape=0, rate=0).update([3, 0, 5]).parameters()
    {'shape': 8.0, 'rate': 3.0}
    """

    def __init__(self, family: type[Member], **given: ArrayLike) -> None:
        _require_exactly(family, given, list(family.domains()))
        self._set_limit(family, checked_fields(family, given, improper=True), "")
        if _is_proper(self.limit):
            raise InputError(f"this prior is proper: give it as a {family.__name__}")

    def _set_limit(self, family: type[Member], values: dict[str, Array], label: str) -> None:
        """Build the member that the family's own checks would refuse."""
        self.limit, self.label = object.__new__(family), label
        self.limit._set_fields({name: values[name] for name in family.domains()})

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in vars(self.limit).items())
        return f"Improper({type(self.limit).__name__}, {values})"

    def update(self, data: Data, **conditions: Unpack[Conditions]) -> Member:
        """Return the belief after seeing `data`, or refuse it if it is still improper."""
        statistics = self.limit.statistics(data, **conditions)
        try:
            with np.errstate(all="ignore"):
                posterior = self.limit.update(statistics)
        except InputError as error:
            raise _still_improper(f"its {error}".replace("must be finite", "must exist")) from None
        except (ZeroDivisionError, np.linalg.LinAlgError):
            raise _still_improper("the data leave a parameter undetermined") from None
        for name, value in posterior.parameters().items():
            if np.ndim(value) == 2 and least_eigenvalue(value) < SINGULAR:
                raise _still_improper(f"its {name} is singular")
        return posterior


def _still_improper(cause: str) -> InputError:
    return InputError(f"the posterior is improper: {cause}. Give more data or a proper prior.")


def member_of[Member: Family](prior: Member | Improper[Member] | Mixture[Member]) -> Member:
    """Return a member of the prior's family, which holds the known fields and reads the data."""
    if isinstance(prior, Mixture):
        return prior.components[0]
    return prior.limit if isinstance(prior, Improper) else prior


def prior_names(family: type[Family]) -> list[str]:
    named = family._named(1)
    return sorted({*named, "reference"}) if "jeffreys" in named else sorted(named)


def named_prior[Member: Family](
    family: type[Member], name: str, *, width: int | None = None, **known: ArrayLike
) -> Member | Improper[Member]:
    """Return the family's ``flat``, ``jeffreys``, ``reference`` or ``haldane`` prior.

    Parameters
    ----------
    width
        The length of the family's vectors, unless a known field shows it.
    **known
        The family's fields that start with ``known_``.

    Returns
    -------
    Family or Improper
        A member of the family if the prior is one, as Beta(1, 1) is.

    Examples
    --------
    >>> from analytic.families import NormalInverseChi2Normal, named_prior
    >>> named_prior(NormalInverseChi2Normal, "reference").update([1, 2, 6]).parameters()
    {'mean': 3.0, 'kappa': 3.0, 'df': 2.0, 's2': 7.0}
    """
    require_known(f"prior of {family.name}:", [name], prior_names(family))
    domains, limits = family.domains(), _limits(family)
    _require_exactly(family, known, [key for key in domains if key.startswith(KNOWN)])
    values = checked_fields(family, known)
    width = next((len(value) for value in values.values() if value.ndim), width)
    if not AXES.keys() & domains.values():
        width = 1
    if not width:
        raise InputError(f"give the width of {family.name}: the length of its vectors")
    if width == 1 and "positives" in domains.values():
        raise InputError(f"{family.name} needs at least 2 levels")
    named = family._named(width)
    powers = named[name if name in named else "jeffreys"]
    for key in domains.keys() - known.keys():
        value = powers.get(key, np.inf if limits[key] == "infinity" else 0.0)
        values[key] = spread_over(np.array(value, dtype=float), domains[key], width)
    prior: Improper[Member] = object.__new__(Improper)
    prior._set_limit(family, values, name)
    return prior.limit if _is_proper(prior.limit) else prior


def spread_over(value: Array, domain: Domain, width: int) -> Array:
    """Let one number stand for a constant vector, or for a multiple of the identity."""
    if value.ndim or domain not in AXES:
        return value
    vector = np.full(width, value)
    return np.diag(vector) if domain == "matrix" else vector


def reaches_a_limit(family: type[Family], values: dict[str, Array]) -> bool:
    """Whether a parameter that may go to 0 is 0, or has a 0 on its diagonal."""
    reached = (values[key] for key, limit in _limits(family).items() if limit in ("zero", "power"))
    return any(np.any((np.diag(v) if v.ndim == 2 else v) == 0) for v in reached)


def _limits(family: type[Family]) -> dict[str, Limit | None]:
    return {entry.name: entry.metadata["limit"] for entry in fields(family)}


def _require_exactly(family: type[Family], given: dict[str, Any], needed: list[str]) -> None:
    require_known(f"field of {family.name}:", given, needed)
    if absent := [name for name in needed if name not in given]:
        raise InputError(f"{family.name} needs {', '.join(absent)}")


def _is_proper(member: Family) -> bool:
    try:
        replace(member)
    except InputError:
        return False
    return True

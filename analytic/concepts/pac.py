"""Probably approximately correct learning. Each bound holds with probability 1 - delta."""

from math import ceil, log, sqrt

from analytic.spec import InputError


def _union_bound(hypotheses: int, delta: float, sides: int) -> float:
    """Return ln(sides |H| / delta), the exponent that a union bound over the hypotheses needs."""
    if hypotheses < 1 or not 0 < delta < 1:
        raise InputError("there must be a hypothesis, and delta must be between 0 and 1")
    return log(hypotheses) + log(sides / delta)


def _positive(value: float, name: str, most: float = float("inf")) -> float:
    if not 1e-100 < value < most:
        raise InputError(f"{name} must be between 1e-100 and {most:g}, not {value:g}")
    return value


def consistent_sample_size(hypotheses: int, epsilon: float, delta: float) -> int:
    """Return (ln|H| + ln(1/delta)) / epsilon: then no consistent hypothesis errs by more.

    Returns
    -------
    int
        The number of examples that is enough, rounded up.

    Examples
    --------
    >>> consistent_sample_size(973, epsilon=0.1, delta=0.05)
    99
    """
    return ceil(_union_bound(hypotheses, delta, 1) / _positive(epsilon, "epsilon", 1))


def agnostic_sample_size(hypotheses: int, epsilon: float, delta: float) -> int:
    """Return (ln|H| + ln(2/delta)) / (2 epsilon^2): then no error estimate is off by more.

    Returns
    -------
    int
        The number of examples that is enough, rounded up.

    Examples
    --------
    >>> agnostic_sample_size(973, epsilon=0.1, delta=0.05)
    529
    """
    return ceil(_union_bound(hypotheses, delta, 2) / (2 * _positive(epsilon, "epsilon", 1) ** 2))


def consistent_error_bound(hypotheses: int, examples: int, delta: float) -> float:
    """Return the largest true error of a hypothesis that fits all the examples.

    Returns
    -------
    float
        (ln|H| + ln(1/delta)) / examples, or 1 if that is more.

    Examples
    --------
    >>> round(consistent_error_bound(973, examples=100, delta=0.05), 4)
    0.0988
    """
    return min(1.0, _union_bound(hypotheses, delta, 1) / _positive(examples, "examples"))


def agnostic_error_bound(hypotheses: int, examples: int, delta: float) -> float:
    """Return the largest gap between any hypothesis's true error and its error on the examples.

    Returns
    -------
    float
        The square root of (ln|H| + ln(2/delta)) / (2 examples), or 1 if that is more.

    Examples
    --------
    >>> round(agnostic_error_bound(973, examples=100, delta=0.05), 4)
    0.2299
    """
    return min(
        1.0, sqrt(_union_bound(hypotheses, delta, 2) / (2 * _positive(examples, "examples")))
    )

"""Claims about named functions of the variables, such as a Deterministic."""

from collections.abc import Mapping

from validation.laws.marginals import Marginal
from validation.statements.by_density import Examination
from validation.statements.claims import tested
from validation.statements.inquiry import Findings, Inquiry


def examine(marginals: Mapping[str, Marginal], inquiry: Inquiry) -> Findings:
    # Refuses a model whose data are impossible, before its sampler fails on it.
    _ = Examination(inquiry.derivation().target, {}, inquiry.rng).base
    return Findings(
        subject=", ".join(marginals),
        checks=[],
        claims={name: tested(marginal, proven=False) for name, marginal in marginals.items()},
        by_draws=list(marginals),
    )

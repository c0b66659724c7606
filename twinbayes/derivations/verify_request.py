"""A check of a model, of draws or of both, from the words that a command line or a suite gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

from analytic.spec import InputError
from analytic.spec.density import FreeVariable
from twinbayes.derivations.claim_text import Stated, WrittenClaim, parse_claims, stated
from twinbayes.derivations.user_files import load_model, split_reference
from twinbayes.derivations.verify import verify, verify_draws
from twinbayes.draws.files import DrawsFiles, refuse_sampling
from twinbayes.draws.spellings import Sought
from validation.checks.draws.against_model import named_in
from validation.checks.methods.rounding import checked_digits
from validation.core.settings import CheckOptions
from validation.result import Result
from validation.targets.recognising import as_target


@dataclass(frozen=True, kw_only=True)
class VerifyRequest:
    """`model` reads as `split_reference` has it, and a claim as `claim_text` has it."""

    model: str | None = None
    data: Path | None = None
    claims: Sequence[str] = ()
    digits: int | None = None
    draws: DrawsFiles = field(default_factory=DrawsFiles)

    def check(self, **settings: Unpack[CheckOptions]) -> Result:
        written = parse_claims(self.claims)
        self._require_enough(written)
        options: dict[str, Any] = {"digits": checked_digits(self.digits), **settings}
        if self.draws.given():
            refuse_sampling(settings)
        if self.model is None:
            stored = self.draws.read(_sought(written))
            said = stated(written, stored.variables)
            return _noting(verify_draws(stored, said.claims, **options), said)
        target = as_target(load_model(*split_reference(self.model), self.data))
        variables = named_in(target)
        said = stated(written, variables)
        claims, conditionals = said.claims or None, said.conditionals or None
        if not self.draws.given():
            return _noting(verify(target, claims, conditionals=conditionals, **options), said)
        stored = self.draws.read(_shapes(variables))
        return _noting(verify_draws(stored, claims, model=target, **options), said)

    def _require_enough(self, written: Sequence[WrittenClaim]) -> None:
        if self.model is None and not (self.draws.given() and written):
            raise InputError("give a MODEL, or both --draws-file and --claim")
        if self.model is None and self.data:
            raise InputError("--data is for a Stan program, and there is no MODEL")
        if self.digits is not None and not written:
            raise InputError("--digits is about claims, and there is no --claim")
        if self.draws.given() and any(claim.given for claim in written):
            raise InputError("a conditional is checked against the model; leave out --draws-file")


def _sought(written: Sequence[WrittenClaim]) -> Sought:
    return dict.fromkeys(claim.label for claim in written)


def _shapes(variables: Mapping[str, FreeVariable]) -> Sought:
    return {name: variable.shape for name, variable in variables.items()}


def _noting(result: Result, said: Stated) -> Result:
    return replace(result, notes=(*said.notes, *result.notes))

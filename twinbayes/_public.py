"""What every public function and method does at its door."""

from collections.abc import Callable
from functools import wraps

from twinbayes.advice import advised
from validation.core.keywords import keywords_of, refuses_unknown_keywords


def public[**Arguments, Returned](
    function: Callable[Arguments, Returned],
) -> Callable[Arguments, Returned]:
    """Refuse a misspelt keyword by name, and add the advice to an error from below."""
    options = keywords_of(function)

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        with advised(options):
            return function(*arguments, **keywords)

    return refuses_unknown_keywords(call)

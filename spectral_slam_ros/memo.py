"""Remember what has been derived from an immutable object, for as long as the object lives."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def memoized(function: Function) -> Function:
    """Like `cached_property` on the first argument, for each value of any others."""

    @wraps(function, updated=())
    def remembered(owner: Any, *arguments: Any) -> Any:
        memo, key = vars(owner).setdefault("_memo", {}), (remembered, arguments)
        if key not in memo:
            memo[key] = function(owner, *arguments)
        return memo[key]

    return cast(Function, remembered)


def forget(owner: object) -> None:
    """Let go of all that has been derived from it."""
    vars(owner).pop("_memo", None)

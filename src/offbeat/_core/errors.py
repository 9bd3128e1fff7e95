"""The one error that users are meant to read."""


class OffbeatError(ValueError):
    """Bad input or usage. The message is one sentence that names the cause, and the fix if there is one.

    Examples
    --------
    >>> import offbeat
    >>> try:
    ...     offbeat.detect([1, 2, 3], direction="left")
    ... except OffbeatError as error:
    ...     print(error)
    direction must be 'up' or 'down' or 'both', not 'left'.
    """

from collections.abc import Iterator
from contextlib import contextmanager

import tercel


@contextmanager
def raising(kind: type[Exception]) -> Iterator[None]:
    """Turns a `tercel.Error` into what the other runtime's users catch."""
    try:
        yield
    except tercel.Error as error:
        raise kind(str(error)) from error

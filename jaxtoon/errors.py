"""The errors that users are meant to read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message is one line that names the file or option, then the cause."""


class FileError(InputError):
    """Bad input that is known to lie in one file."""

    def __init__(self, path: os.PathLike[str] | str, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


@contextmanager
def naming(path: os.PathLike[str] | str) -> Iterator[None]:
    """Blame `path` for errors about pixels, which cannot know the file that they came from."""
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(path, str(error)) from None

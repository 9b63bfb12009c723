"""Write beside a file and then rename, so that a failed write loses nothing."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write, and move what was written to `path` on success.

    On any failure `path` is as it was and nothing is left beside it. An `OSError` names
    `path` rather than the temporary.
    """
    # Resolved, so that a symbolic link keeps pointing at the new contents.
    target = Path(path).expanduser().resolve()
    try:
        # A rename would get past the write protection that somebody put on the file.
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "")
        with TemporaryDirectory(prefix=".worldkit-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            if draft.is_file():
                _settle(draft, target)
            draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        reason = "No such folder" if not target.parent.exists() else os.strerror(error.errno)
        raise OSError(error.errno, f"{reason}, so nothing was saved", os.fspath(path)) from error


def _settle(draft: Path, target: Path) -> None:
    # Some file systems report a full disk only when the data is flushed.
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    if target.is_file():
        shutil.copymode(target, draft)

"""Paths into S3-compatible storage, which are read as files are, by byte ranges.

The endpoint and the credentials are s3fs's own business, so they come only from the usual AWS and fsspec settings.
fsspec is never handed a URL, so no text can choose another protocol.
"""

import errno
import io
import os
import re
import stat
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from phenolens.errors import InputError, StorageError

if TYPE_CHECKING:
    _NativePath = Path
else:  # Before Python 3.12, only the system's own kind of path can be subclassed.
    _NativePath = type(Path())

_SCHEME = "s3:"
_BUCKET = re.compile(r"[\w.-]+", re.ASCII)
_FIRST_BLOCK, _LARGEST_BLOCK = 1 << 14, 1 << 22


def in_bucket(path: os.PathLike[str] | str) -> bool:
    """Whether this is an `s3://` URL, also after `Path` has made one slash of its two."""
    return os.fspath(path).startswith((f"{_SCHEME}/", f"{_SCHEME}{os.sep}"))


def as_path(path: os.PathLike[str] | str) -> Path:
    """A path on disk or in a bucket.

    >>> str(as_path(Path("s3://screens/P1")) / "a.tif"), as_path("s3://screens").parent.name
    ('s3://screens/P1/a.tif', 'screens')
    """
    return BucketPath(path) if in_bucket(path) else Path(path)


def require_local(path: os.PathLike[str] | str, why: str) -> None:
    if in_bucket(path):
        raise InputError(f"{as_path(path)} is in a bucket, but {why}.")


@cache
def storage() -> Any:
    """The process's one client. It keeps no listings, as they would hide a file that was written to."""
    try:
        from s3fs import S3FileSystem
    except ImportError:
        raise StorageError('s3:// needs the package s3fs. In the clone, run: pip install ".[s3]"') from None
    return S3FileSystem(use_listings_cache=False, skip_instance_cache=True)


class BucketPath(_NativePath):
    """What reading needs of `Path`. A folder is a prefix of some object's key."""

    _listed: os.stat_result | None = None
    """What the listing that gave this path said of it, which saves a request for each file."""

    def __str__(self) -> str:
        return f"{_SCHEME}//{'/'.join(self.parts[1:])}" if self.parts[:1] == (_SCHEME,) else super().__str__()

    @property
    def key(self) -> str:
        """As s3fs names it: the bucket, then the object."""
        if not in_bucket(self) or not _BUCKET.fullmatch("".join(self.parts[1:2])):
            raise self._missing()
        return "/".join(self.parts[1:])

    @property
    def parents(self) -> tuple[Self, ...]:
        """They end at the bucket."""
        return tuple(type(self)(*self.parts[:depth]) for depth in range(len(self.parts) - 1, 1, -1))

    @property
    def parent(self) -> Self:
        return super().parent if len(self.parts) > 2 else self

    def absolute(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        return self

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        with self.requesting():
            return self._listed or _status(storage().info(self.key))

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._mode())

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self._mode())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self._mode())

    def iterdir(self) -> Generator[Self, None, None]:
        with self.requesting():
            entries = storage().ls(self.key, detail=True)
        yield from self._paths(entries)

    def files(self) -> Iterator[Self]:
        """All that lie below this folder."""
        with self.requesting():
            return self._paths(list(storage().find(self.key, detail=True).values()))

    def open(self, mode: str = "rb", buffering: int = -1) -> io.RawIOBase:  # type: ignore[override]
        if mode != "rb":
            raise io.UnsupportedOperation(f"{self} can only be read, as bytes")
        return _RangeFile(self, reads_ahead=buffering != 0)

    def read_bytes(self, start: int | None = None, end: int | None = None) -> bytes:
        with self.requesting():
            try:
                return bytes(storage().cat_file(self.key, start=start, end=end))
            except OSError as error:
                if _code(error) == "InvalidRange":  # Beyond the end, a file gives nothing.
                    return b""
                raise

    @contextmanager
    def requesting(self) -> Iterator[None]:
        """Raise the storage's failures in our words. The client's own may quote the endpoint or a key."""
        try:
            yield
        except Exception as error:
            library = type(error.__cause__ or error).__module__.partition(".")[0]
            if isinstance(error, FileNotFoundError) and _code(error) != "NoSuchBucket":
                raise self._missing() from None
            if library in ("botocore", "aiobotocore", "aiohttp") or isinstance(error, PermissionError | TimeoutError):
                raise StorageError(f"{self} cannot be read: {_cause(error, self.parts[1])}") from None
            raise

    def _missing(self) -> FileNotFoundError:
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))

    def _mode(self) -> int:
        try:
            return self.stat().st_mode
        except FileNotFoundError:
            return 0

    def _paths(self, entries: list[dict[str, Any]]) -> Iterator[Self]:
        for entry in entries:
            if not entry["name"].endswith("/"):  # Some tools mark a folder by an empty object.
                path = type(self)(_SCHEME, entry["name"])
                path._listed = _status(entry)
                yield path


def _status(entry: dict[str, Any]) -> os.stat_result:
    """In whole seconds, since only some kinds of request give fractions."""
    mode = stat.S_IFDIR if entry["type"] == "directory" else stat.S_IFREG
    time = int(entry["LastModified"].timestamp()) if entry.get("LastModified") else 0
    return os.stat_result((mode, 0, 0, 1, 0, 0, entry["size"], time, time, time), {"st_mtime_ns": time * 10**9})


def _code(error: Exception) -> str | None:
    """S3's name for a failure, if it answered at all."""
    response = getattr(error.__cause__ or error, "response", None)
    return str(response["Error"].get("Code")) if isinstance(response, dict) and "Error" in response else None


def _cause(error: Exception, bucket: str) -> str:
    code, kind = _code(error), type(error.__cause__ or error).__name__
    if code == "NoSuchBucket":
        return f"the storage has no bucket {bucket}. Check its name, and AWS_ENDPOINT_URL."
    if re.search("Credential|Profile|Token", kind):
        return (
            "no usable credentials were found. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; "
            "for a public bucket, set FSSPEC_S3_ANON=true."
        )
    if isinstance(error, PermissionError) or code == "400":  # All that is said of an expired token.
        return "the storage refuses access. Check that the AWS credentials are valid, and may list and read the bucket."
    trouble = f"answers with the error {code}" if code else f"does not answer ({kind})"
    return f"the storage {trouble}. Check the network and AWS_ENDPOINT_URL, and try again; finished work is kept."


class _RangeFile(io.RawIOBase):
    """Fetches what is read. While reads follow one another, as a TIFF's strips do, it fetches ever more at a time."""

    def __init__(self, path: BucketPath, *, reads_ahead: bool) -> None:
        self.name, self._path = str(path), path
        self._least = self._ahead = _FIRST_BLOCK if reads_ahead else 0
        self._position, self._start, self._block = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        origin = self._path.stat().st_size if whence == io.SEEK_END else self._position if whence else 0
        self._position = origin + int(offset)
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        target = memoryview(buffer).cast("B")
        done = self._take(target)
        if done < len(target):
            follows = self._block and self._position == self._start + len(self._block)
            self._ahead = min(2 * self._ahead, _LARGEST_BLOCK) if follows else self._least
            end = self._position + max(len(target) - done, self._ahead)
            self._start, self._block = self._position, self._path.read_bytes(self._position, end)
            done += self._take(target[done:])
        return done

    def _take(self, target: memoryview) -> int:
        """Fill the target as far as the last block allows."""
        skipped = self._position - self._start
        held = memoryview(self._block)[skipped : skipped + len(target)] if skipped >= 0 else b""
        target[: len(held)] = held
        self._position += len(held)
        return len(held)

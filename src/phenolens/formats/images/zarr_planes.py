"""The files of a Zarr store, in a folder or a zip, and the planes of its arrays."""

import json
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from phenolens.buckets import BucketPath, storage
from phenolens.errors import InputError
from phenolens.formats.images.failures import damaged
from phenolens.formats.images.image import Level
from phenolens.formats.images.planes import ChunkedPlane, Decoder, Piece, Plane
from phenolens.imaging.tiling import Box

Json = dict[str, Any]


class Store:
    """A folder or a zip of one. A zip is opened when first needed, and again after `close`."""

    def __init__(self, path: Path) -> None:
        self.path, self._zipped = path, path.is_file()
        self._lock = threading.RLock()
        self._archive: ZipFile | None = None
        self._library_store: Any = None
        self._arrays: dict[str, Any] = {}
        self._root = ""

    def get(self, key: str) -> bytes | None:
        """The bytes of a file in the store, if it is there."""
        if not self._zipped:
            file = self.path / key
            return file.read_bytes() if file.is_file() else None
        with self._lock:
            if self._archive is None:
                self._archive = ZipFile(self.path)
                self._root = _root_of(self._archive)
            try:
                return self._archive.read(self._root + key)
            except KeyError:
                return None

    def json(self, node: str, name: str) -> Json:
        """A metadata file of a group or an array; empty if it is not there."""
        return dict(json.loads(self.get(f"{node}/{name}".lstrip("/")) or b"{}"))

    def array(self, node: str) -> Any:
        """An array, opened by the zarr library."""
        import zarr

        with self._lock:
            if self._library_store is None:
                self._library_store = self._for_library()
            if node not in self._arrays:
                self._arrays[node] = zarr.open_array(self._library_store, path=self._root + node, mode="r")
            return self._arrays[node]

    def _for_library(self) -> Any:
        from zarr.storage import FsspecStore, LocalStore, ZipStore

        if not isinstance(self.path, BucketPath):
            return (ZipStore if self._zipped else LocalStore)(self.path, read_only=True)
        from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper

        return FsspecStore(AsyncFileSystemWrapper(storage(), asynchronous=True), read_only=True, path=self.path.key)

    def close(self) -> None:
        with self._lock:
            for opened in (self._archive, self._library_store):
                if opened is not None:
                    opened.close()
            self._archive, self._library_store, self._arrays = None, None, {}


def _root_of(archive: ZipFile) -> str:
    """Zipping a folder by hand puts the store one folder down."""
    groups = (name for name in archive.namelist() if name.rpartition("/")[2] in ("zarr.json", ".zgroup"))
    return "".join(min(groups, key=lambda name: name.count("/"), default="").rpartition("/")[:2])


def _extension(stated: Json | str) -> Json:
    """One with no configuration may be given by its name alone."""
    return {"name": stated} if isinstance(stated, str) else stated


class ZarrArray:
    """An array whose last two axes are y and x."""

    def __init__(self, store: Store, node: str) -> None:
        self.store, self.node = store, node
        metadata = store.json(node, "zarr.json") or store.json(node, ".zarray")
        if "shape" not in metadata:
            raise damaged(store.path, f"its array '{node}' is missing")
        self.shape: list[int] = metadata["shape"]
        self.dtype = np.dtype(metadata.get("data_type") or metadata["dtype"])
        self.fill = metadata.get("fill_value") or 0
        if metadata.get("storage_transformers"):  # zarr ignores them, and would give zeros for the chunks it misses.
            raise InputError(
                f"{store.path} is stored through a Zarr extension. Export it as plain OME-Zarr 0.4 or 0.5."
            )
        self._states_separator = "dimension_separator" in metadata or "chunk_key_encoding" in metadata
        codecs = [_extension(codec) for codec in metadata.get("codecs", [{}])]
        first = codecs[0].get("configuration", {})
        chunks = (
            metadata.get("chunks")
            or first.get("chunk_shape")  # The chunks inside a shard.
            or metadata["chunk_grid"]["configuration"]["chunk_shape"]
        )
        self.level = Level(self.shape[-1], self.shape[-2], chunks[-1], chunks[-2])
        keys = _extension(metadata.get("chunk_key_encoding", {}))
        self._plain = (
            [codec.get("name") for codec in codecs] == ["bytes", "zstd"]
            and first.get("endian", "little") == "little"
            and (keys["name"], keys.get("configuration", {}).get("separator", "/")) == ("default", "/")
            and set(chunks[:-2]) <= {1}
            and not isinstance(self.fill, str)  # NaN, or a float's bits.
        )

    def hides_chunks(self, version: object) -> bool:
        """Whether they lie in nested folders without its saying so, where zarr would find none and give zeros."""
        if self._states_separator:
            return False
        return version in ("0.2", "0.3") or self.store.get(self.node + "/0" * len(self.shape)) is not None

    def plane(self, index: tuple[int, ...]) -> Plane:
        """The plane at these positions on the other axes."""
        return ZstdPlane(self, index) if self._plain else LibraryPlane(self, index)


class ZarrPlane(ChunkedPlane):
    """One plane of an array."""

    def __init__(self, array: ZarrArray, index: tuple[int, ...]) -> None:
        super().__init__(array.store.path, array.level, array.dtype)
        self.array, self.index = array, index

    @abstractmethod
    def _decode(self, row: int, column: int) -> NDArray[Any]: ...

    def decoder(self) -> AbstractContextManager[Decoder]:
        return nullcontext(self._decode)

    def close(self) -> None:
        self.array.store.close()


class LibraryPlane(ZarrPlane):
    """A plane with any codecs and layout, read by the zarr library."""

    def pieces(self, region: Box) -> Iterator[Piece]:
        # Each call to the library is slow, so go chunk by chunk only where that lets the cache help.
        return super().pieces(region) if self.has_large_chunks else iter([(region, self._read(region))])

    def _decode(self, row: int, column: int) -> NDArray[Any]:
        return self._read(self.chunk_at(row, column))

    def _read(self, box: Box) -> NDArray[Any]:
        with self.path.requesting() if isinstance(self.path, BucketPath) else nullcontext():
            return np.atleast_3d(self.array.store.array(self.array.node)[(*self.index, *box.slices())])


class ZstdPlane(ZarrPlane):
    """The layout of a study's masks, decoded in the caller's thread and without the library's event loop."""

    def _decode(self, row: int, column: int) -> NDArray[Any]:
        from imagecodecs import zstd_decode

        shape = (self.level.chunk_height, self.level.chunk_width, 1)
        coded = self.array.store.get("/".join(map(str, (self.array.node, "c", *self.index, row, column))))
        if coded is None:
            return np.full(shape, self.array.fill, self.dtype)
        return np.frombuffer(zstd_decode(coded), self.dtype.newbyteorder("<")).reshape(shape)

"""The pictures of the pages: their addresses, their three sizes, and the copies that are kept."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice
from tempfile import TemporaryFile
from threading import Lock

from pairlearn._data.encoders.image_files import (
    ImageError,
    Sizing,
    for_list,
    for_reading,
    for_screen,
)
from pairlearn._study.items import ShownItems
from pairlearn._study.photos import Picture
from pairlearn._study.status import say
from pairlearn._utils.forks import Interpreter

SIZES = {"photo": for_screen, "large": for_reading, "small": for_list}
"""Each size, by the folder in its address."""
_QUALITY = 80
"""It is lower than a model gets, as a whole class shares one network."""
_AHEAD = {"photo": 2_000, "large": 500}
"""So many pictures are scaled before anyone asks, as a class may begin all at once."""


class Gallery(ExitStack):
    """Makes each JPEG once. Any thread may call it."""

    def __init__(self, items: ShownItems) -> None:
        super().__init__()
        self._photos = {photo.digest: photo for photo in items.every_photo()}
        self.sizes = list(SIZES) if self._photos else []
        self._copies = {size: self.enter_context(_Copies()) for size in self.sizes}
        self._lost, self._scaler = set[str](), _Scaler()
        self.callback(self._scaler.close)

    def check(self, picture: Picture) -> None:
        """Raise an `ImageError` unless the picture can be decoded. The first ones are kept."""
        if len(self._copies["photo"].spans) < _AHEAD["photo"]:
            self._made("photo", picture)
        else:
            self._scaler.jpeg(picture, for_list)

    def scale_ahead(self) -> None:
        """Make the first pictures in the background. An error comes once a page asks."""
        scaling = ThreadPoolExecutor(1, "photos")
        self.callback(scaling.shutdown, cancel_futures=True)
        for size, n_pictures in _AHEAD.items():
            pictures = (picture for photo in self._photos.values() for picture in photo.pictures)
            for picture in islice(pictures, n_pictures):
                scaling.submit(self._made, size, picture)

    def must_make(self, size: str, name: str) -> bool:
        """Return whether a request would have to wait for its picture."""
        return size in self._copies and name not in self._copies[size].spans

    def jpeg(self, size: str, name: str) -> io.IOBase | None:
        """Return one of the items' pictures. No path is ever made from a request."""
        photo = self._photos.get(name.partition("-")[0].removesuffix(".jpg"))
        named = {name_of(picture): picture for picture in photo.pictures} if photo else {}
        if not photo or name not in named:
            return None
        try:
            photo.check_unchanged()
            return self._made(size, named[name])
        except ImageError as error:
            if photo.digest not in self._lost:
                self._lost.add(photo.digest)
                say(f"{photo.refusal(error)} Until then, judges can't see it.")
            return None

    def _made(self, size: str, picture: Picture) -> io.IOBase:
        copies, name = self._copies[size], name_of(picture)
        if name not in copies.spans:
            picture.photo.check_unchanged()
            copies.keep(name, content := self._scaler.jpeg(picture, SIZES[size]))
        return _Copy(copies, name) if name in copies.spans else io.BytesIO(content)


def name_of(picture: Picture) -> str:
    """Return the end of a picture's address, which says nothing of its file's name."""
    page = "" if picture.page is None else f"-{picture.page + 1}"
    return f"{picture.photo.digest}{page}.jpg"


class _Scaler:
    """Decodes in a process of its own, so that no answer waits, and no bad file ends the server."""

    def __init__(self) -> None:
        self._process: Interpreter | None = None
        self._lock = Lock()

    def jpeg(self, picture: Picture, sized: Sizing) -> bytes:
        with self._lock:
            self._process = self._process or Interpreter(yielding=True)
            try:
                return self._process.run(picture.jpeg, sized, _QUALITY)
            except ChildProcessError:
                self.close()
                raise ImageError("crashed its decoder", "Save it again, or smaller.") from None

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None


class _Copies(ExitStack):
    """JPEGs in one temporary file, so they take no memory, and not even a kill leaves them."""

    def __init__(self, most_bytes: int = 2**31) -> None:
        super().__init__()
        self._file = self.enter_context(TemporaryFile(buffering=0))  # noqa: SIM115
        self._lock, self._most_bytes = Lock(), most_bytes
        self.spans: dict[str, range] = {}

    def keep(self, name: str, content: bytes) -> None:
        """Past the limit, or on a full disk, the picture is made again next time."""
        with self._lock, suppress(OSError):
            start = self._file.seek(0, io.SEEK_END)
            if start < self._most_bytes and self._file.write(content) == len(content):
                self.spans[name] = range(start, start + len(content))

    def read(self, span: range) -> bytes:
        with self._lock:
            self._file.seek(span.start)
            return self._file.read(len(span))


class _Copy(io.RawIOBase):
    """One kept JPEG as a file, which the server sends bit by bit.

    Given bytes, it would write them to the disk again, and each answer's commit would wait.
    """

    def __init__(self, copies: _Copies, name: str) -> None:
        self._copies, self._span, self._at = copies, copies.spans[name], 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, len(self._span))[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        content = self._copies.read(self._span[self._at :][: size if size >= 0 else None])
        self._at += len(content)
        return content

import pytest

from pairlearn._io.formats import native
from pairlearn._io.formats.tables import Hints, read_table


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t"

    def read(content, role="items", **hints):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(native, "close_idle", lambda: None)  # One reader serves all the files.
            return read_table(path, Hints(**hints), role, {"id"})

    yield read
    native.close_idle()

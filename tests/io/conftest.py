import pytest

from pairlearn._io.formats import native
from pairlearn._io.formats.tables import Hints, read_table


@pytest.fixture(scope="module")
def one_native_reader():
    """Keep the process that parses workbooks and Parquet, for all the files of a module."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "close_idle", lambda: None)
        yield
    native.close_idle()


@pytest.fixture(scope="module")
def read(tmp_path_factory, one_native_reader):
    path = tmp_path_factory.mktemp("tables") / "t"

    def read(content, role="items", **hints):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, Hints(**hints), role, {"id"})

    return read

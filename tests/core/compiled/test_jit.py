import errno

from numba.core import caching

from steelyard.core.compiled.jit import compiled


def double(x):
    return 2 * x


def test_loops_are_cached_where_they_can_be_and_compile_where_nothing_is_writable(monkeypatch):
    assert compiled(double).stats.cache_path

    def read_only(*args, **kwargs):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(caching.tempfile, "TemporaryFile", read_only)
    loop = compiled(double)
    assert (loop(2), loop.stats.cache_path) == (4, None)

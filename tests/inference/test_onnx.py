import os

import zoo
from zoo.inference import onnx


def test_the_cache_drops_the_copy_that_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(onnx, "_CACHED_COPIES", 2)
    graph = onnx.to_onnx(zoo.toolbox_nn(hidden=[2]))
    used, unused, new = files = [tmp_path / name for name in "abc"]
    for file in files:
        file.write_text(file.name)
    for second, file in enumerate((used, unused)):
        onnx.cache(file, graph)
        # As on a system that records no reads.
        os.utime(onnx._entry(file, ""), (2**32 + second, second))
    assert onnx.cached_copy(used)
    onnx.cache(new, graph)
    assert [bool(onnx.cached_copy(file)) for file in files] == [True, False, True]

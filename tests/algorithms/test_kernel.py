import subprocess
import sys

_CALLER = """
from inner import step
from mrviewer.algorithms.kernel import kernel

@kernel
def {name}(x):
    return step(x)
"""


def test_a_cached_kernel_follows_an_edit_two_modules_away(tmp_path):
    (tmp_path / "middle.py").write_text(_CALLER.format(name="middle"))
    outer = _CALLER.format(name="outer").replace("inner import step", "middle import middle as step")
    (tmp_path / "outer.py").write_text(outer + "print(outer(1), len(outer.stats.cache_hits))")

    def run():
        command = [sys.executable, "-B", "outer.py"]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout.split()

    inner = "from mrviewer.algorithms.kernel import kernel\n@kernel\ndef step(x):\n    return x + {}"
    (tmp_path / "inner.py").write_text(inner.format(1))
    assert run() == ["2", "0"]
    assert run() == ["2", "1"]
    (tmp_path / "inner.py").write_text(inner.format(10))
    assert run() == ["11", "0"]

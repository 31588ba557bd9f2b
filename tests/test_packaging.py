import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_every_package():
    """They are listed by hand, as `apps` and `datasets` are installed under other names."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("zoo/**/*.py")}
    assert set(listed) == found | {"zoo.apps", "zoo.bundled_mnist"}

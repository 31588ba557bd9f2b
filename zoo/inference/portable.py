"""Making a `.keras` file open on every Keras release that this project supports.

Keras refuses a layer's setting that it does not know, and each release writes a few new ones.
Those that are at their defaults say nothing, so they are left out.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

_CONFIG = "config.json"
_NEWER_SETTINGS = {
    "input_axes": None,
    "output_axes": None,
    "renorm": False,
    "renorm_clipping": None,
    "renorm_momentum": 0.99,
    "sliding_window": None,
    "use_gate": False,
}


def write_portable(source: Path, dest: Path) -> None:
    """Copy a `.keras` file, without the settings that an older Keras would refuse."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(dest, "w") as new:
        for member in old.infolist():
            content = old.read(member)
            if member.filename == _CONFIG:
                content = json.dumps(json.loads(content, object_hook=portable_object)).encode()
            new.writestr(member, content)


def portable_object(config: dict[str, Any]) -> dict[str, Any]:
    """One object of the JSON that describes a model."""
    for key in ("input_layers", "output_layers"):
        # Older releases wrote a model's only input or output as a list, and newer ones keep it so.
        if isinstance(ends := config.get(key), list) and len(ends) == 1:
            config[key] = ends[0]
    return {key: value for key, value in config.items() if _NEWER_SETTINGS.get(key, ...) != value}

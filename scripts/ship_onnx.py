"""Make the ONNX copies that ship beside the image models. Run it whenever one of those changes.

With them, the first prediction after installing need not import TensorFlow.
"""

import shutil
from unittest.mock import patch

import zoo
from zoo.inference import onnx
from zoo.inference.locate import SHIPPED

if __name__ == "__main__":
    shutil.rmtree(onnx.SHIPPED_COPIES, ignore_errors=True)
    with patch.object(onnx, "user_cache_path", return_value=onnx.SHIPPED_COPIES):
        for path in SHIPPED.glob("*.keras"):
            zoo.open_model(path).make_onnx_copy()
    onnx.SHIPPED_COPIES.chmod(0o755)

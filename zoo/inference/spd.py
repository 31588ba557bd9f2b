"""What is particular to running a model on SPD matrices."""

import numpy as np

from zoo.inference.classifier import Classifier


class MatrixClassifier(Classifier):
    formats = ("SavedModel",)  # ONNX and LiteRT have no eigendecomposition.

    def check(self, x: np.ndarray) -> np.ndarray:
        network = self.network  # This starts Keras, which the import below needs.
        from zoo.models.spd.networks import check_units

        check_units(network, x)
        return x

    def probes(self) -> np.ndarray:
        x = super().probes()
        from zoo.models.spd.networks import unit_and_epsilon

        return x * unit_and_epsilon(self.network)[0]

"""The bundled copy of MNIST."""

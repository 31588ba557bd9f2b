"""zoo-convert"""

import re
from typing import Any

import click

import zoo
from zoo.console import printable

from .common import command, pretrained_option


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch("([1-9][0-9]{0,3})x([1-9][0-9]{0,3})", text)):
        raise click.BadParameter("give the height and the width, such as 28x28")
    return int(match[1]), int(match[2])


@command
@click.argument("source")
@click.argument("dest")
@click.option("--pixels", metavar="0..255|0..1|-1..1", help="The range that it was trained on.")
@click.option("--classes", metavar="FILE", help="The class names, one on each line, in order.")
@click.option("--data", metavar="PATH", help="Labelled pictures, to find out what is not told.")
@click.option("--imdb", metavar="FILE", help="The imdb.mat with the mean image and class names.")
@click.option("--size", type=_size, metavar="HxW", help="The image size, if the file lacks it.")
@click.option(
    "--upright/--transposed",
    default=None,
    help="The network saw its images as imread gives them, or with rows and columns swapped.",
)
@click.option("--force", is_flag=True, help="Replace DEST even if it is a .keras file.")
@pretrained_option
def main(source: str, dest: str, **options: Any) -> None:
    """Bring a network in from MATLAB or Keras, or take a model out.

    SOURCE is a .mat file from DeepLearnToolbox, MatConvNet or SPDNet, a .keras or .h5 file, a run
    folder or a model's name. DEST ends in .keras, .onnx or .tflite, or has no extension for a
    SavedModel. An export is run and compared with Keras before it is kept.

    A network from elsewhere is tried on MNIST, or on --data, to find what inputs it takes. If that
    cannot tell, you are asked for the option that does.
    """
    result = zoo.convert(source, dest, **options)
    shape = "x".join(map(str, result.card.form.shape))
    classes = len(result.card.classes)
    print(f"Wrote {printable(result.path)} ({result.kind}): {shape} inputs, {classes} classes.")
    if result.difference is not None:
        print(f"Its scores agree with Keras's to {result.difference:.1e}.")

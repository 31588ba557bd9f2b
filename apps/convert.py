"""zoo-convert"""

import re
from typing import Any

import click

import zoo
from zoo.console import printable

from .common import command, pretrained_option


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch("([1-9][0-9]{0,3})x([1-9][0-9]{0,3})", text)):
        raise ValueError("give the height and the width, such as 28x28")
    return int(match[1]), int(match[2])


@command
@click.argument("source")
@click.argument("dest")
@click.option("--imdb", metavar="FILE", help="The imdb.mat with the mean image and class names.")
@click.option("--size", type=_size, metavar="HxW", help="The image size, if the file lacks it.")
@click.option(
    "--upright", is_flag=True, help="The toolbox net saw images as imread gives them, untransposed."
)
@click.option("--force", is_flag=True, help="Replace DEST even if it is a .keras file.")
@pretrained_option
def main(source: str, dest: str, **options: Any) -> None:
    """Bring a MATLAB network in, or take a model out.

    SOURCE is a .mat file from DeepLearnToolbox or MatConvNet, a .keras file, a run folder or a
    model's name. DEST ends in .keras, .onnx or .tflite, or has no extension for a SavedModel.
    An export is run and compared with Keras before it is kept.
    """
    result = zoo.convert(source, dest, **options)
    shape = "x".join(map(str, result.card.form.shape))
    classes = len(result.card.classes)
    print(f"Wrote {printable(result.path)} ({result.kind}): {shape} inputs, {classes} classes.")
    if result.difference is not None:
        print(f"Its scores agree with Keras's to {result.difference:.1e}.")

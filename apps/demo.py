"""zoo-demo"""

import signal
import sys

import click

import zoo
from zoo.console import note
from zoo.errors import ZooError

from .common import command, pretrained_option


@command
@click.argument("model", required=False)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port to listen on.  [default: a free one]",
)
@pretrained_option
def main(model: str | None, port: int, pretrained: bool) -> None:
    """Open a page on this machine to try MODEL: a .keras file, a run folder or a name.

    Without MODEL, draw digits and show hands to the shipped models. Nothing leaves this machine,
    and no picture is kept.
    """
    try:
        from zoo.demo import server
    except ModuleNotFoundError as error:
        raise ZooError(
            f"zoo-demo needs {error.name}, which comes with the extra 'demo'. "
            'In the project\'s folder, run: pip install ".[demo]"'
        ) from error
    from zoo.demo.views import shipped_views, view_of, warm_up

    with server.listen(port) as listener:
        note("Starting. A model's first use takes some seconds.")
        if model:
            views = [view_of(model, zoo.open_model(model, pretrained=pretrained))]
        else:
            views = shipped_views()
        warm_up(views)
        app = server.make_app(views)
        # Ending as on Ctrl-C lets a request that is under way delete its upload.
        for ending in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
            signal.signal(signal.Signals[ending], signal.default_int_handler)
        address = f"http://{server.HOST}:{listener.getsockname()[1]}/"
        note("Open this address in a browser. Ctrl-C stops the page.")
        print(address, flush=True)
        if sys.stdout.isatty():
            click.launch(address)
        server.serve(app, listener)

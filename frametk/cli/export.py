"""`frametk export`: a model's networks as ONNX."""

import argparse
from importlib.util import find_spec

from frametk.cli.options import add_loading, add_output
from frametk.cli.output import OutputFolder
from frametk.cli.positionals import as_model
from frametk.errors import UserError
from frametk.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a packed folder such as exp/default/model, pretrained or builtin"
    )
    add_output(parser, gets="a file a network")
    add_loading(parser)
    parser.set_defaults(run=_export)


def _export(args: argparse.Namespace) -> int:
    if not find_spec("onnxscript"):
        raise UserError("Exporting needs more packages. Install them with: pip install onnxscript")
    from frametk.export.model import export_model
    from frametk.models.device import choose_device
    from frametk.packing.opening import open_model

    output = OutputFolder(args.output, args.overwrite)
    model = open_model(as_model(args.model), args.embedder, choose_device("cpu"), args.trust_code)
    with output.locked(), output.drafts() as folder:
        export_model(model.frames, model.speakers, folder)
        drafts = {path.name: path for path in sorted(folder.iterdir())}
        output.publish(drafts)
    say(f"Wrote {', '.join(drafts)} to {args.output}")
    return 0

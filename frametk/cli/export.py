"""`frametk export`: a packed model's networks as ONNX."""

import argparse
from importlib.util import find_spec
from typing import Any

from frametk.cli.options import add_model, add_output
from frametk.errors import UserError
from frametk.progress import say


def add_parser(commands: Any) -> None:
    export = commands.add_parser("export", help="a model's networks as ONNX, described in DIR/export.json")
    add_model(export)
    add_output(export, gets="a file a network")
    export.set_defaults(run=_export)


def _export(args: argparse.Namespace) -> int:
    if not find_spec("onnxscript"):
        raise UserError(
            "Exporting needs more packages. Install them with: pip install onnxscript 'torch>=2.9'"
        )
    from frametk.cli.output import OutputFolder
    from frametk.export.model import export_model
    from frametk.models.device import choose_device
    from frametk.packing.packed import open_model

    output = OutputFolder(args.output, args.overwrite)
    frames, speakers = open_model(args.model, choose_device("cpu"), args.trust_code)
    with output.locked(), output.drafts() as folder:
        export_model(frames, speakers, folder)
        drafts = {path.name: path for path in sorted(folder.iterdir())}
        output.publish(drafts)
    say(f"Wrote {', '.join(drafts)} to {args.output}")
    return 0

"""Sections as Markdown and as an HTML page with its clips beside it. In both, the user's names stay text."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import jinja2

from frametk.errors import UserError
from frametk.files import OUTPUT_MARKER, replacing, write_text
from frametk.report.headline import interval_of, value_of, with_interval
from frametk.report.tables import Section, Table


def _escape(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def _markdown_table(table: Table) -> str:
    """Padded, so that it reads well in a terminal too."""
    header, *rows = [[_escape(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    pad, rule_end = (str.ljust, "-") if table.prose else (str.rjust, ":")
    rule = ["-" * widths[0], *("-" * (width - 1) + rule_end for width in widths[1:])]
    padded = ([row[0].ljust(widths[0]), *map(pad, row[1:], widths[1:])] for row in (header, rule, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def as_markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for number, section in enumerate(sections):
        headline = ", ".join(
            f"{figure['name']} {with_interval(figure, with_unit=True)}" for figure in section.headline
        )
        blocks.append(f"{'##' if number else '#'} {_escape(section.title)}")
        blocks += map(_escape, filter(None, [section.text, headline, section.finding]))
        blocks += map(_markdown_table, section.tables)
    return "\n\n".join(blocks) + "\n"


def _data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _with_parts(sections: Sequence[Section]) -> Iterator[Section]:
    for section in sections:
        yield section
        yield from _with_parts(section.parts)


def _clip_name(clip: bytes) -> str:
    """After its content, so that a file under such a name is known to be frametk's, and unchanged."""
    return f"{hashlib.sha256(clip).hexdigest()[:16]}.mp3"


def clips_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-clips")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="frametk">' in file.read(1000)


def require_free(page: Path, with_clips: bool) -> None:
    """A report takes the place of an earlier report, and of nothing else."""
    if page.exists() and not (page.is_file() and _is_report(page)):
        raise UserError(f"{page} exists, and is not a report of frametk's. Choose another file with -o.")
    folder = clips_folder(page)
    if with_clips and folder.exists() and not (folder / OUTPUT_MARKER).exists():
        raise UserError(
            f"The clips would go in {folder}, which frametk did not make. Choose another file with -o."
        )


def _replace_clips(folder: Path, clips: dict[str, bytes]) -> None:
    marker = folder / OUTPUT_MARKER  # which also keeps the clips from being taken for recordings
    if clips:
        write_text(marker, "")
    elif not marker.exists():
        return
    for file in folder.glob("*.mp3"):
        if file.name not in clips and file.is_file() and file.name == _clip_name(file.read_bytes()):
            file.unlink()
    for name, clip in clips.items():
        if not (folder / name).exists():
            with replacing(folder / name) as draft:
                draft.write_bytes(clip)
    if list(folder.iterdir()) == [marker] and not folder.is_symlink():
        marker.unlink()
        folder.rmdir()


def write_html(page: Path, sections: Sequence[Section]) -> int:
    """Write the page and its clips, and count the clips. The first section opens the page.

    The pictures that the sections name are in plots/, beside the page.
    """
    folder, plots = clips_folder(page), page.parent / "plots"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("frametk.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"data_url": _data_url, "value_of": value_of, "interval_of": interval_of}
    environment.filters["clip_url"] = lambda clip: f"{quote(bytes(Path(folder.name)))}/{_clip_name(clip)}"
    everything = list(_with_parts(sections))
    images = {
        name: _data_url((plots / name).read_bytes(), mimetypes.types_map[Path(name).suffix])
        for section in everything
        for name in section.plots
    }
    clips = {
        _clip_name(clip): clip
        for section in everything
        for clip in [own.clip for own in section.timelines] + [own.clip for own in section.close_ups]
        if clip
    }
    text = environment.get_template("report.html").render(
        sections=sections, images=images, clips=len(clips), clips_folder=folder.name
    )
    _replace_clips(folder, clips)
    write_text(page, text)
    return len(clips)

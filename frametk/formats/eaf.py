"""ELAN's .eaf: XML in which annotations refer to time slots, in milliseconds, or to other annotations."""

import mimetypes
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, indent, tostring

from frametk.errors import UserError
from frametk.formats.limits import MOST_LABELS
from frametk.formats.rttm import whole_milliseconds
from frametk.formats.text import Kind, composed, parse_seconds, parse_span, read_text
from frametk.formats.tiers import Tier, tiers_for
from frametk.timeline import Turn

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DOCUMENT = {
    "AUTHOR": "",
    "DATE": "1970-01-01T00:00:00Z",  # required, and fixed so that the same labels give the same file
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def _document(path: Path) -> Element:
    text = read_text(path)
    if "<!DOCTYPE" in text:  # the only place where entities can be declared, to be expanded or fetched
        raise UserError(f"{path} has a DOCTYPE, which ELAN does not write. Remove it.")
    try:
        root = fromstring(text.lstrip("\ufeff \t\r\n"))
    except ParseError as error:
        raise UserError(f"{path} is not XML ({error}). Save it again from ELAN.") from error
    if root.tag != "ANNOTATION_DOCUMENT":
        raise UserError(f"{path} is not an annotation document. Save it from ELAN as .eaf.")
    return root


def _origin_seconds(root: Element, path: Path) -> float:
    """Where the annotations' time 0 lies in the audio, which ELAN lets a user shift."""
    media = root.findall("HEADER/MEDIA_DESCRIPTOR")
    media = [each for each in media if each.get("MIME_TYPE", "").startswith("audio")] or media
    origins = {parse_seconds(each.get("TIME_ORIGIN", "0"), f"{path}, TIME_ORIGIN", 1000) for each in media}
    if len(origins) > 1:
        raise UserError(f"{path} links media with different offsets. In ELAN, keep only the one to be used.")
    return min(origins, default=0.0)


def read_eaf_tiers(path: Path) -> list[Tier]:
    """An aligned annotation without text still marks a stretch, and takes its tier's name."""
    root = _document(path)
    origin = _origin_seconds(root, path)
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    by_id = {each.get("ANNOTATION_ID"): each for each in root.iterfind("TIER/ANNOTATION/*")}
    if len(elements := root.findall("TIER")) > MOST_LABELS:
        raise UserError(f"{path} has more than {MOST_LABELS:,} tiers. Check that they are not IDs or times.")

    def times(annotation: Element) -> tuple[str | None, str | None]:
        for _ in range(min(len(elements), 100)):  # each reference leads to a parent tier
            if annotation.get("PREVIOUS_ANNOTATION"):  # one of several that share their parent's time
                return None, None
            if annotation.tag == "ALIGNABLE_ANNOTATION":
                return slots[annotation.get("TIME_SLOT_REF1")], slots[annotation.get("TIME_SLOT_REF2")]
            annotation = by_id[annotation.get("ANNOTATION_REF")]
        raise KeyError(annotation.get("ANNOTATION_ID"))

    tiers = []
    for element in elements:
        name = composed(element.get("TIER_ID", "").strip())
        tier = Tier(name, f"{path}, tier '{name}'")
        tier.parent, tier.participant = element.get("PARENT_REF", ""), element.get("PARTICIPANT", "")
        for annotation in element.iterfind("ANNOTATION/*"):
            place = f"{tier.place}, annotation {annotation.get('ANNOTATION_ID')}"
            try:
                first, second = times(annotation)
            except KeyError as error:
                raise UserError(f"{place}: {error} leads to no time. Save it again from ELAN.") from None
            text = composed(annotation.findtext("ANNOTATION_VALUE", "").strip())
            if first is None or second is None:
                tier.has_times = False
            elif label := text or ("" if tier.parent else name):
                start, end = parse_span(first, second, place, 1000)
                tier.texts.append(Turn(round(origin + start, 9), round(origin + end, 9), label))
        tiers.append(tier)
    return tiers


def eaf_text(turns: Sequence[Turn], kind: Kind, audio: Path | None = None) -> str:
    """Times are rounded down, as in RTTM. With `audio`, ELAN opens the recording too."""
    rounded = (
        Turn(whole_milliseconds(start), whole_milliseconds(end), _NOT_IN_XML.sub(" ", label))
        for start, end, label in turns
    )
    tiers = tiers_for(rounded, kind)
    root = Element("ANNOTATION_DOCUMENT", _DOCUMENT)
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if audio:
        media_type = mimetypes.guess_type(audio.name)[0] or "unknown"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=audio.resolve().as_uri(), MIME_TYPE=media_type)
    order, slots, number = SubElement(root, "TIME_ORDER"), [], 0
    for name, own in tiers.items():
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=name)
        for start, end, label in own:
            number += 1
            first, second = f"ts{2 * number - 1}", f"ts{2 * number}"
            slots += [(start, first), (end, second)]
            references = {"ANNOTATION_ID": f"a{number}", "TIME_SLOT_REF1": first, "TIME_SLOT_REF2": second}
            annotation = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", references)
            SubElement(annotation, "ANNOTATION_VALUE").text = label
    for time, slot in sorted(slots, key=lambda slot: slot[0]):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(number)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="default-lt", TIME_ALIGNABLE="true")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'

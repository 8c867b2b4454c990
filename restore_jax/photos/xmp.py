"""Editing the few XMP properties that describe pixels or a file's layout. The rest is untouched.

exiv2 would rewrite the whole packet, and refuses one that is too large for a JPEG segment.
"""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

APPLE_PIXEL_DATA = "http://ns.apple.com/pixeldatainfo/1.0/"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NOTE = "http://ns.adobe.com/xmp/note/"
_CAMERA = "http://ns.google.com/photos/1.0/camera/"
_CONTAINER = "http://ns.google.com/photos/1.0/container/"
_ITEM = f"{_CONTAINER}item/"
_GAIN_MAP = (
    "http://ns.adobe.com/hdr-gain-map/1.0/",
    "http://ns.apple.com/HDRGainMap/1.0/",
    APPLE_PIXEL_DATA,
)
_MWG_AREA = "http://ns.adobe.com/xmp/sType/Area#"
_MWG = "http://www.metadataworkinggroup.com/schemas/regions/"
_DIMENSIONS = "http://ns.adobe.com/xap/1.0/sType/Dimensions#"
_MICROSOFT_REGION = "http://ns.microsoft.com/photo/1.2/t/Region#"
_IPTC = "http://iptc.org/std/Iptc4xmpExt/2008-02-29/"

Node = Any
"""An element or an attribute: XMP lets a property be either."""


def packet(properties: str = "") -> bytes:
    """A packet of one description, given its attributes."""
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}">'
        f'<rdf:Description rdf:about="" {properties}/></rdf:RDF></x:xmpmeta>'
    ).encode()


def _parsed(xmp: bytes) -> minidom.Document:
    return minidom.parseString(xmp.strip(b"\0 \r\n"))


def _edited(xmp: bytes, edit: Callable[[Node], None]) -> bytes:
    """A packet that is not XML is left as it is, since no reader will act on it."""
    try:
        document = _parsed(xmp)
    except ExpatError:
        return xmp
    edit(document)
    return "".join(node.toxml() for node in document.childNodes).encode()


def _children(element: Node) -> list[Node]:
    elements = [node for node in element.childNodes if node.nodeType == node.ELEMENT_NODE]
    return [*(element.attributes or {}).values(), *elements]


def _find(root: Node, namespace: str, name: str = ".*") -> Iterator[Node]:
    for element in [root, *root.getElementsByTagName("*")]:
        for node in _children(element):
            if node.namespaceURI == namespace and re.fullmatch(name, node.localName):
                yield node


def _parent(node: Node) -> Node:
    return node.ownerElement if node.nodeType == node.ATTRIBUTE_NODE else node.parentNode


def _get(node: Node) -> str:
    return str(node.firstChild.data).strip() if node.firstChild else ""


def _set(node: Node, text: str) -> None:
    if node.nodeType == node.ATTRIBUTE_NODE:
        node.value = text
    else:
        node.firstChild.data = text


def _remove(*nodes: Node) -> None:
    for node in nodes:
        if node.nodeType == node.ATTRIBUTE_NODE:
            node.ownerElement.removeAttributeNode(node)
        else:
            node.parentNode.removeChild(node)


def _properties(document: Node) -> list[Node]:
    """Those of the photo itself, not the fields within them."""
    nodes = [node for root in _find(document, _RDF, "RDF") for node in _children(root)]
    nodes = [n for node in nodes if node.nodeType == node.ELEMENT_NODE for n in _children(node)]
    return [node for node in nodes if node.prefix not in ("xmlns", "rdf")]


def _structures(root: Node, namespace: str, field: str) -> list[dict[str, Node]]:
    """The fields of each structure that has this one."""
    return [
        {node.localName: node for node in _children(_parent(member))}
        for member in _find(root, namespace, field)
    ]


def turned_box(
    box: tuple[float, ...], orientation: int, size: tuple[float, float] = (1, 1)
) -> tuple[float, float, float, float]:
    """Where (left, top, width, height) lies once a picture of `size` is upright."""
    x, y, width, height = box
    if orientation in (2, 3, 7, 8):
        x = size[0] - x - width
    if orientation in (3, 4, 6, 7):
        y = size[1] - y - height
    return (y, x, height, width) if orientation > 4 else (x, y, width, height)


def _swap(fields: dict[str, Node], first: str, second: str) -> None:
    if first in fields and second in fields:
        old = _get(fields[first])
        _set(fields[first], _get(fields[second]))
        _set(fields[second], old)


def _turn_regions(document: Node, orientation: int, size: tuple[int, int]) -> None:
    def turn(fields: dict[str, Node], names: list[str], *, centred: bool) -> None:
        with contextlib.suppress(ValueError):  # What is not a number marks nothing.
            x, y, w, h = (float(_get(fields[name])) if name in fields else 0 for name in names)
            corner = (x, y, 0, 0) if centred else (x, y, w, h)
            in_pixels = max(x, y, w, h) > 1.5
            x, y, _, _ = turned_box(corner, orientation, size if in_pixels else (1, 1))
            for name, number in zip(names, (x, y), strict=False):
                if name in fields:
                    _set(fields[name], f"{number:.6g}")
            if orientation > 4:
                _swap(fields, *names[2:])

    for fields in _structures(document, _MWG_AREA, "x"):
        turn(fields, ["x", "y", "w", "h"], centred=True)
    for fields in _structures(document, _IPTC, "rbX"):
        turn(fields, ["rbX", "rbY", "rbW", "rbH"], centred=False)
    for node in _find(document, _MICROSOFT_REGION, "Rectangle"):
        with contextlib.suppress(ValueError):
            box = turned_box(tuple(map(float, _get(node).split(","))), orientation)
            _set(node, ", ".join(f"{number:.6f}" for number in box))
    if orientation > 4:
        for applied in _find(document, _MWG, "AppliedToDimensions"):
            for fields in _structures(applied, _DIMENSIONS, "w"):
                _swap(fields, "w", "h")


def upright(xmp: bytes, orientation: int, size: tuple[int, int]) -> bytes:
    """With no orientation or thumbnails, and with regions turned as a picture of `size` was."""
    stale = rb"tiff:Orientation|xmp:Thumbnails"
    pattern = rb"""\s(?:%s)=(?:"[^"]*"|'[^']*')|<(%s)\b[^>]*(?:/>|>.*?</\1>)""" % (stale, stale)
    xmp = re.sub(pattern, b"", xmp, flags=re.DOTALL)
    if orientation == 1 or b"Region" not in xmp:
        return xmp
    return _edited(xmp, lambda document: _turn_regions(document, orientation, size))


def describing(xmp: bytes, *, gain_map: bytes | None, trailer: bool) -> bytes:
    """Makes a packet promise only what follows the picture: a gain map first, then a trailer."""

    def edit(document: Node) -> None:
        for namespace in () if gain_map else _GAIN_MAP:
            _remove(*_find(document, namespace))
        if not trailer:
            _remove(*_find(document, _CAMERA, "MotionPhoto.*|MicroVideo.*"))
        for directory in list(_find(document, _CONTAINER, "Directory")):
            entries = list(directory.getElementsByTagNameNS(_RDF, "li"))
            for entry in entries[1:]:
                is_gain_map = "GainMap" in map(_get, _find(entry, _ITEM, "Semantic"))
                if not (gain_map if is_gain_map else trailer):
                    _remove(entry)
                elif gain_map and is_gain_map:
                    sequence = entry.parentNode
                    sequence.insertBefore(sequence.removeChild(entry), entries[0].nextSibling)
                    for length in _find(entry, _ITEM, "Length"):
                        _set(length, str(len(gain_map)))
                    _remove(*_find(entries[0], _ITEM, "Padding"))
            if not (gain_map or trailer):
                _remove(directory)

    concerned = any(namespace.encode() in xmp for namespace in (_CAMERA, _CONTAINER, *_GAIN_MAP))
    return _edited(xmp, edit) if concerned else xmp


def gain_map_only(xmp: bytes) -> bytes | None:
    """Only what a viewer needs to find and apply a gain map."""
    try:
        document: Node = _parsed(xmp)
    except ExpatError:
        return None
    kept = (*_GAIN_MAP, _CONTAINER)
    _remove(*(node for node in _properties(document) if node.namespaceURI not in kept))
    return bytes(document.documentElement.toxml().encode())


def joined(xmp: bytes, extension: bytes) -> bytes:
    """One packet with the properties of both."""

    def edit(document: Node) -> None:
        _remove(*_find(document, _NOTE, "HasExtendedXMP"))
        with contextlib.suppress(ExpatError, StopIteration):
            ours, theirs = (next(_find(d, _RDF, "RDF")) for d in (document, _parsed(extension)))
            for node in _children(theirs):
                if node.nodeType == node.ELEMENT_NODE:
                    ours.appendChild(document.importNode(node, True))
                else:
                    ours.setAttribute(node.name, node.value)

    return _edited(xmp, edit)


def split(xmp: bytes, limit: int) -> tuple[bytes, bytes]:
    """A packet of at most `limit` bytes, and an extension with its largest properties."""
    main, extension = _parsed(xmp), _parsed(xmp)

    def size(node: Node) -> int:
        return len((node.value if node.nodeType == node.ATTRIBUTE_NODE else node.toxml()).encode())

    excess = len(main.toxml().encode()) + 512 - limit
    pairs = zip(_properties(main), _properties(extension), strict=True)
    for here, there in sorted(pairs, key=lambda pair: -size(pair[0])):
        _remove(here if excess > 0 else there)
        excess -= size(here)
    first, second = (d.documentElement.toxml().encode() for d in (main, extension))  # type: ignore[union-attr]
    pointer = packet(f'xmlns:xmpNote="{_NOTE}" xmpNote:HasExtendedXMP="{guid(second).decode()}"')
    return joined(first, pointer), second


def guid(extension: bytes) -> bytes:
    """The name by which a JPEG's first packet refers to its second."""
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()

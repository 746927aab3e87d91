"""Copies of item files without the metadata that may name an author, a device or a location."""

import logging
import re
import shutil
import threading
import weakref
from collections.abc import Iterable
from pathlib import Path
from tempfile import mkdtemp
from uuid import uuid4

lazy import av
lazy import pypdf
lazy from PIL import Image, ImageOps

from duelrank.core.errors import require_extra
from duelrank.oracles.content import ItemContent

# The first group is content that may contain what looks like a comment.
_MARKUP_METADATA = re.compile(
    rb"(<(style|script)\b.*?(?:</\2\s*>|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z))"
    rb"|<!--.*?(?:-->|\Z)"
    rb"|<(title|metadata)\b[^>]*(?<!/)>.*?</\3\s*>"
    rb"|<meta\b(?![^>]*(?:charset|viewport|color-scheme))[^>]*>"
    rb"|\s(?:sodipodi:docname|inkscape:export-filename)=\"[^\"]*\"",
    re.DOTALL | re.IGNORECASE,
)
_PDF_METADATA_KEYS = ("/Metadata", "/PieceInfo", "/PTEX.FileName", "/PTEX.InfoDict")
# APP1 to APP15 and comments, except the color profile (APP2) and the color transform (APP14).
_JPEG_METADATA_MARKERS = frozenset({0xE1, *range(0xE3, 0xEE), 0xEF, 0xFE})
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # which compressed data never contains
_JPEG_END_MARKER = 0xD9
_IMAGE_METADATA_KEYS = frozenset({"exif", "xmp", "comment"})
_EXIF_ORIENTATION = 0x0112
_TECHNICAL_TAGS = frozenset(
    {"compatible_brands", "duration", "encoder", "handler_name", "language", "major_brand"}
    | {"minor_version", "vendor_id"}
)
_MUXER_BY_SUBTYPE = {"aac": "adts", "mpeg": "mp3"}  # any other muxer has the subtype's name
_MODULE_BY_KIND = {"audio": "av", "image": "PIL", "pdf": "pypdf", "video": "av"}

logger = logging.getLogger(__name__)


class AnonymousCopies:
    """Creates each file's copy when it is first requested, and deletes them all at exit."""

    def __init__(self) -> None:
        self._directory = mkdtemp(prefix="duelrank-")
        weakref.finalize(self, shutil.rmtree, self._directory, ignore_errors=True)
        self._lock = threading.Lock()
        self._copies: dict[tuple[Path | None, str | None], ItemContent] = {}

    def get_copy(self, content: ItemContent, content_hash: str | None) -> ItemContent:
        """Return what to serve for the file of `content`, whose version is `content_hash`."""
        key = content.file, content_hash
        if (cached := self._copies.get(key)) and cached.file and not cached.file.exists():
            self._copies.pop(key, None)  # the system deletes old temporary files
        if key not in self._copies:
            copy = remove_metadata(content, Path(self._directory, uuid4().hex))
            with self._lock:  # the byte ranges of one item must all come from one copy
                self._copies.setdefault(key, copy)
        return self._copies[key]


def check_dependencies(content: ItemContent) -> None:
    """Raise `InputError` if the package that `remove_metadata(content, ...)` needs is missing."""
    if (module := _MODULE_BY_KIND.get(content.kind)) is not None:
        require_extra("Serving a file without its metadata", module, "web")


def remove_metadata(content: ItemContent, target: Path) -> ItemContent:
    """Return `content` if its file has no metadata, or else a copy that is written to `target`."""
    assert content.file is not None
    assert content.media_type is not None
    try:
        media_type = _WRITERS[content.kind](content.file, content.media_type, target)
    except Exception as error:  # each parser has its own types, and a browser tolerates more
        logger.warning(
            "%s cannot be parsed, so it is served with any metadata that it has: %s",
            content.file,
            error,
        )
        return content
    return content if media_type is None else ItemContent("", content.kind, target, media_type)


# Each writer returns the media type of `target`, or None if `source` needs no copy.


def _write_markup(source: Path, media_type: str, target: Path) -> str | None:
    data = source.read_bytes()
    if (stripped := _MARKUP_METADATA.sub(lambda match: match[1] or b"", data)) == data:
        return None
    target.write_bytes(stripped)
    return media_type


def _write_pdf(source: Path, media_type: str, target: Path) -> str | None:
    reader, visited_ids = pypdf.PdfReader(source), set()
    pending: list[pypdf.generic.PdfObject] = [reader.root_object]
    while pending:
        if id(node := pending.pop().get_object()) in visited_ids:
            continue
        visited_ids.add(id(node))
        if isinstance(node, dict):
            for key in _PDF_METADATA_KEYS:
                node.pop(key, None)
            if "/Rect" in node and node.get("/Subtype") != "/Widget":
                node.pop("/T", None)  # the author of a comment
            pending += node.values()
        elif isinstance(node, list):
            pending += node
    reader.trailer.pop("/Info", None)
    pypdf.PdfWriter(clone_from=reader).write(target)
    return media_type


def _write_image(source: Path, media_type: str, target: Path) -> str | None:
    """Keep every pixel, since the judges may be comparing image quality."""
    with Image.open(source) as image:
        if image.format in ("JPEG", "MPO"):
            orientation = image.getexif().get(_EXIF_ORIENTATION)
            target.write_bytes(_strip_jpeg(source.read_bytes(), orientation))
            return "image/jpeg"
        if not getattr(image, "text", None) and _IMAGE_METADATA_KEYS.isdisjoint(image.info):
            return None
        is_animated = getattr(image, "is_animated", False)
        upright = image if is_animated else ImageOps.exif_transpose(image)
        upright.save(target, "PNG", save_all=is_animated, compress_level=1)
        return "image/png"


def _strip_jpeg(data: bytes, orientation: int | None) -> bytes:
    """Drop segments of `data` but keep `orientation`. Pillow would compress the image again."""
    segments, offset = [data[:2]], 2
    if orientation:
        exif = Image.Exif()
        exif[_EXIF_ORIENTATION] = orientation
        segments += [b"\xff\xe1", (len(payload := exif.tobytes()) + 2).to_bytes(2), payload]
    while match := _JPEG_MARKER.search(data, offset):
        marker, start = match[0][1], match.start()
        if marker == _JPEG_END_MARKER:  # a phone may append a second picture or a video
            return b"".join([*segments, data[offset : match.end()]])
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        segments.append(data[offset : start if marker in _JPEG_METADATA_MARKERS else end])
        offset = end
    return b"".join([*segments, data[offset:]])


def _write_recording(source: Path, media_type: str, target: Path) -> str | None:
    """Copy the packets of the audio and video streams, without decoding them."""
    subtype = media_type.partition("/")[2]
    muxer = _MUXER_BY_SUBTYPE.get(subtype, subtype)
    # With no protocol allowed, FFmpeg follows no playlist to another file or host.
    with (
        source.open("rb") as file,
        av.open(file, options={"protocol_whitelist": "none"}) as container,
    ):
        streams = [
            stream
            for stream in container.streams
            if stream.type in ("audio", "video")
            and not stream.disposition & av.stream.Disposition.attached_pic
        ]
        tags = [container.metadata, *(stream.metadata for stream in streams)]
        if len(streams) == len(container.streams) and all(map(_are_technical, tags)):
            return None
        options = {"movflags": "faststart"} if muxer == "mp4" else {}
        with av.open(str(target), "w", muxer, container_options=options) as output:
            copies = {s.index: output.add_stream_from_template(s, opaque=True) for s in streams}
            for packet in container.demux(streams):
                if packet.size:  # an empty packet only ends its stream
                    packet.stream = copies[packet.stream.index]
                    output.mux(packet)
    return media_type


def _are_technical(tag_names: Iterable[str]) -> bool:
    return _TECHNICAL_TAGS.issuperset(map(str.lower, tag_names))


_WRITERS = {
    "audio": _write_recording,
    "drawing": _write_markup,
    "html": _write_markup,
    "image": _write_image,
    "pdf": _write_pdf,
    "video": _write_recording,
}

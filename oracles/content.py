"""Conversion of an item's payload to the text, image or JSON that a judge is shown.

Programs, terminals, browsers and language models each have one function. Stored answers depend on
what the judge saw, so the output of these functions must stay the same between releases.
"""

import base64
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from duelrank.core.errors import InputError
from duelrank.core.utils.text import escape_unprintable, escape_unstorable, format_value

_MAX_TERMINAL_FILE_BYTES = 100_000
_MAX_BROWSER_TEXT_BYTES = 10**6
_MAX_BROWSER_FILE_BYTES = 10**9
_MAX_MODEL_TEXT_BYTES = 4_000_000
_MAX_MODEL_IMAGE_BYTES = 20_000_000

_IMAGE_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
# Some servers read these, even within a message, as the end of the user's turn.
_CONTROL_TOKEN_PATTERN = re.compile(r"<(?=[|\uff5c]|/?s>|(?:start|end)_of_turn>)|\[(?=/?INST\])")

# The mimetypes module's table differs between machines, and has types that browsers cannot show.
_MEDIA_TYPE_BY_SUFFIX = {
    **{f".{name}": f"image/{name}" for name in ("apng", "avif", "bmp", "gif", "png", "webp")},
    **dict.fromkeys((".jpg", ".jpeg", ".jfif"), "image/jpeg"),
    ".svg": "image/svg+xml",
    **{f".{name}": f"audio/{name}" for name in ("aac", "flac", "wav")},
    **dict.fromkeys((".ogg", ".oga", ".opus"), "audio/ogg"),
    ".m4a": "audio/mp4",
    ".mp3": "audio/mpeg",
    **dict.fromkeys((".mp4", ".m4v", ".mov"), "video/mp4"),
    ".ogv": "video/ogg",
    ".webm": "video/webm",
    ".pdf": "application/pdf",
    **dict.fromkeys((".html", ".htm"), "text/html"),
}
_KIND_BY_MEDIA_TYPE = {"application/pdf": "pdf", "text/html": "html", "image/svg+xml": "drawing"}
_MARKDOWN_SUFFIXES = (".md", ".markdown")


class ItemTooLargeError(InputError):
    """An item exceeds the size that can be sent."""


@attrs.frozen
class ItemContent:
    """An item in the form that a browser or a language model is sent.

    Attributes:
        data: Text, Markdown, or an image's data URL. Empty if `file` is set.
        kind: text, markdown, image, drawing, audio, video, pdf or html.
        file: The file that a browser downloads.
        media_type: The media type of `file`.
    """

    data: str = ""
    kind: str = "text"
    file: Path | None = None
    media_type: str | None = None

    @property
    def is_image(self) -> bool:
        return self.kind == "image"


def format_json(value: object) -> str:
    """Return `value` as JSON, in which a file is its absolute path and an array is a list."""
    return json.dumps(value, default=_convert_for_json)


def format_argument(payload: object) -> str:
    """Return `payload` as a program's argument: a string, an absolute path, or else JSON."""
    if isinstance(payload, Path):
        return str(payload.absolute())
    return payload if isinstance(payload, str) else format_json(payload)


def _convert_for_json(value: object) -> object:
    if isinstance(value, Path):
        return format_argument(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(type(value))


def format_terminal_text(payload: object) -> str:
    """Return `payload` as lines with no control codes. A binary or large file gives its path."""
    if isinstance(payload, Path):
        with suppress(OSError, UnicodeDecodeError):
            if payload.stat().st_size <= _MAX_TERMINAL_FILE_BYTES:
                payload = payload.read_text(encoding="utf-8-sig")
    elif isinstance(payload, Mapping):
        payload = _format_fields(payload, lambda value: value is not None)
    return "\n".join(
        escape_unprintable(line.expandtabs(4)) for line in str(payload).strip().splitlines()
    )


def load_browser_content(payload: object) -> ItemContent:
    """Return `payload` as text or as a media file. Raise InputError if a browser cannot show it."""
    if isinstance(payload, Path):
        try:
            return _load_browser_file(payload)
        except OSError as error:
            raise InputError(f"The item {payload} cannot be read: {error.strerror}.") from error
    if isinstance(payload, Mapping):
        payload = _format_fields(payload, lambda value: value is not None and str(value) != "")
    text = escape_unstorable(str(payload))
    _validate_browser_size(format_value(text), len(text.encode()), _MAX_BROWSER_TEXT_BYTES)
    return ItemContent(text)


def _load_browser_file(file: Path) -> ItemContent:
    status, suffix = file.stat(), file.suffix.lower()
    if media_type := _MEDIA_TYPE_BY_SUFFIX.get(suffix):
        _validate_browser_size(str(file), status.st_size, _MAX_BROWSER_FILE_BYTES)
        kind = _KIND_BY_MEDIA_TYPE.get(media_type, media_type.partition("/")[0])
        return ItemContent("", kind, file, media_type)
    text = _decode_text(file.read_bytes()) if status.st_size <= _MAX_BROWSER_TEXT_BYTES else None
    if text is None:
        raise InputError(
            f"A browser cannot show {file}. Save it as PDF, PNG, JPEG, MP3, MP4 or UTF-8 text of "
            f"up to {_MAX_BROWSER_TEXT_BYTES / 1e6:g} MB, or move it out of the directory."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return ItemContent(text, "markdown" if suffix in _MARKDOWN_SUFFIXES else "text")


def _validate_browser_size(label: str, size: int, max_size: int) -> None:
    if size > max_size:
        raise InputError(f"The item {label} is over the limit of {max_size / 1e6:,g} MB.")


def load_model_content(payload: object) -> ItemContent:
    """Return `payload` as text or an image for a language model. A mapping becomes JSON.

    Raises:
        InputError: It cannot be sent. The message is a predicate, to follow the item's label.
    """
    if isinstance(payload, Path):
        try:
            with payload.open("rb") as file:
                payload = file.read(_MAX_MODEL_IMAGE_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from error
    if isinstance(payload, bytes):
        for media_type, signature in _IMAGE_SIGNATURES.items():
            if signature.match(payload):
                _validate_model_size(payload, _MAX_MODEL_IMAGE_BYTES)
                encoded = base64.b64encode(payload).decode()
                return ItemContent(f"data:{media_type};base64,{encoded}", "image")
        _validate_model_size(payload, _MAX_MODEL_TEXT_BYTES)
    text = _CONTROL_TOKEN_PATTERN.sub(
        "\\g<0>\u200b", escape_unstorable(_format_model_text(payload))
    )
    _validate_model_size(text.encode(), _MAX_MODEL_TEXT_BYTES)
    return ItemContent(text)


def _validate_model_size(data: bytes, max_bytes: int) -> None:
    if len(data) > max_bytes:
        raise ItemTooLargeError(f"is larger than the limit of {max_bytes:,} bytes")


def _format_model_text(payload: object) -> str:
    if isinstance(payload, bytes):
        if not payload.startswith(b"%PDF-") and (text := _decode_text(payload)) is not None:
            return text
        raise InputError("is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image")
    if isinstance(payload, Mapping):
        fields = {str(name): value for name, value in payload.items()}
        return json.dumps(fields, ensure_ascii=False, default=str)
    if (text := str(payload)) == object.__repr__(payload):
        raise InputError(f"is a {type(payload).__name__}, which has no text representation")
    return text


def _format_fields(fields: Mapping[Any, Any], is_included: Callable[[Any], bool]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in fields.items() if is_included(value))


def _decode_text(data: bytes) -> str | None:
    """Decode UTF-8 with an optional byte order mark. Return None if `data` is binary."""
    try:
        return None if b"\0" in data else data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None

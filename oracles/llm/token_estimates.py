"""How many input tokens a request has, before the server has counted them."""

import base64
import io
import math
import re
import warnings

lazy from PIL import Image

from duelrank.core.errors import require_extra
from duelrank.oracles.content import ItemContent

MAX_CHAT_TEMPLATE_TOKENS = 256  # what a server may put around the messages
EXPECTED_CHAT_TEMPLATE_TOKENS = 30
_BYTES_PER_TOKEN = 4  # in English
# Most tokenizers need no more than one token for each match.
_TOKEN_PATTERN = re.compile(r" ?[A-Za-z][a-z]{0,3}| {1,4}|.", re.DOTALL)
# OpenAI bills an image by patches, after scaling it down to the limit of its detail level.
_PATCH_PIXELS = 32
_TOKENS_PER_PATCH = 1.2
MAX_PATCHES_BY_DETAIL = {"low": 256, "high": 2500}
_PROVIDERS_THAT_SCALE_IMAGES = ("openai", "anthropic", "google")


def get_default_image_tokens(model: str, provider: str | None) -> int:
    """Return the maximum billed tokens per image for `model` at `provider`, if known."""
    is_bounded = provider in _PROVIDERS_THAT_SCALE_IMAGES and "gpt-4o-mini" not in model
    return 5_000 if is_bounded else 50_000


def get_max_tokens(content: ItemContent, image_tokens: int) -> int:
    """Return `image_tokens` for image `content`, and for text the byte count, an upper bound."""
    return image_tokens if content.is_image else len(content.data.encode())


def estimate_tokens(content: ItemContent, image_detail: str) -> float:
    """Return the likely tokens of `content`. An image is sent at the level `image_detail`."""
    if not content.is_image:
        return len(content.data.encode()) / _BYTES_PER_TOKEN
    patch_count = min(_count_patches(content.data), MAX_PATCHES_BY_DETAIL[image_detail])
    return patch_count * _TOKENS_PER_PATCH


def overestimate_tokens(content: ItemContent, image_detail: str) -> float:
    """As `estimate_tokens(content, image_detail)`, but rarely too low, even for numbers or code."""
    if content.is_image:
        return estimate_tokens(content, image_detail)
    continuation_bytes = len(content.data.encode()) - len(content.data)
    return _TOKEN_PATTERN.subn("", content.data)[1] + continuation_bytes / 2


def _count_patches(data_url: str) -> float:
    require_extra("Pricing an image", "PIL", "llm")
    data = io.BytesIO(base64.b64decode(data_url.partition(",")[2]))
    try:  # Only the header is read, so Pillow's warning about large images does not apply.
        with warnings.catch_warnings(action="ignore"), Image.open(data) as image:
            return math.prod(math.ceil(side / _PATCH_PIXELS) for side in image.size)
    except OSError, ValueError, Image.DecompressionBombError:
        return math.inf

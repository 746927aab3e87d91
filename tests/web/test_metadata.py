"""Item files reach a judge without their author, and with their content intact."""

import io
from pathlib import Path

import av
import numpy as np
import pypdf
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from pypdf.annotations import Text
from pypdf.generic import NameObject, TextStringObject

from duelrank.web.content import prepare_content
from duelrank.web.metadata import remove_metadata

AUTHOR = "Ann Example"


def read_copy(name):
    assert AUTHOR.encode() in Path(name).read_bytes()
    data = remove_metadata(prepare_content(Path(name)), Path("copy")).file.read_bytes()
    assert AUTHOR.encode() not in data
    return data


def write_image(name):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x013B], exif[0x0112] = AUTHOR, 6  # the artist, and a rotation
    text.add_text("Author", AUTHOR)
    pixels = np.random.default_rng(0).integers(256, size=(16, 32, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(name, exif=exif, pnginfo=text, comment=AUTHOR)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "gif"])
def test_image_keeps_its_pixels_and_orientation(suffix):
    write_image(name := f"item.{suffix}")
    original, copy = (
        np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))
        for data in (Path(name).read_bytes(), read_copy(name))
    )
    np.testing.assert_array_equal(copy, original)


def test_progressive_jpeg_loses_what_follows_its_end():
    Image.effect_noise((64, 64), 50).save("plain.jpg", progressive=True)
    Path("item.jpg").write_bytes(Path("plain.jpg").read_bytes() + AUTHOR.encode())
    assert read_copy("item.jpg") == Path("plain.jpg").read_bytes()


def test_pdf_keeps_its_pages_and_comments():
    writer = pypdf.PdfWriter()
    writer.add_blank_page(200, 100)
    writer.add_metadata({"/Author": AUTHOR, "/Title": f"Essay by {AUTHOR}"})
    writer.xmp_metadata = f"<x:xmpmeta xmlns:x='adobe:ns:meta/'>{AUTHOR}</x:xmpmeta>".encode()
    comment = Text(rect=(0, 0, 10, 10), text="A comment")
    comment[NameObject("/T")] = TextStringObject(AUTHOR)
    writer.add_annotation(0, comment)
    writer.write("item.pdf")
    reader = pypdf.PdfReader(io.BytesIO(read_copy("item.pdf")))
    (page,) = reader.pages
    assert (page.mediabox.width, page.annotations[0]["/Contents"]) == (200, "A comment")
    assert AUTHOR not in str(reader.metadata)
    assert reader.xmp_metadata is None


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *[("mp3", "mp3"), ("wav", "pcm_s16le"), ("flac", "flac"), ("opus", "libopus")],
        *[("m4a", "aac"), ("mp4", "mpeg4"), ("webm", "libvpx")],
    ],
)
def test_recording_keeps_its_frames(suffix, codec):
    with av.open(name := f"item.{suffix}", "w") as container:
        container.metadata["artist"] = AUTHOR
        if suffix in ("mp4", "webm"):
            stream = container.add_stream(codec, rate=10, width=32, height=32)
            pixels = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)
            frames = list(map(av.VideoFrame.from_ndarray, pixels))
        else:
            stream = container.add_stream(codec, rate=48_000, layout="mono")
            samples = (9000 * np.sin(np.arange(9600) / 20)).astype(np.int16)
            frames = [av.AudioFrame.from_ndarray(samples[None], layout="mono")]
            frames[0].sample_rate = 48_000
        for frame in (*frames, None):
            container.mux(stream.encode(frame))

    def decode(data):
        with av.open(io.BytesIO(data)) as container:
            return np.concatenate([f.to_ndarray().ravel() for f in container.decode()])

    np.testing.assert_array_equal(decode(read_copy(name)), decode(Path(name).read_bytes()))


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.html", "<meta charset=utf-8>{<title>@</title><META name=author content='@'>}<p>Hi"),
        ("a.html", "<style><!-- p [] --></style>{<!--[if mso]><o:Author>@</o:Author>-->}<p>Hi"),
        ("a.svg", '<svg{ sodipodi:docname="@.svg"}><metadata/><g/>{<metadata>@</metadata>}</svg>'),
    ],
)
def test_markup_keeps_all_but_its_metadata(write_file, name, template):
    write_file(name, template.replace("@", AUTHOR).replace("{", "").replace("}", ""))
    expected = "".join(part.rpartition("}")[2] for part in template.split("{"))
    assert read_copy(name).decode() == expected


def test_file_that_cannot_be_parsed_is_served_with_a_warning(write_file, caplog):
    content = prepare_content(Path(write_file("item.pdf", "%PDF-1.4")))
    assert remove_metadata(content, Path("copy")) is content
    assert "item.pdf cannot be parsed, so it is served with any metadata" in caplog.text


def test_study_serves_the_copy_whole_and_in_ranges(serve):
    Path("items").mkdir()
    for name in "ab":
        write_image(f"items/{name}.jpg")
    study = serve("items")
    url = study.add_judge().view["pairs"][0]["left"]["url"]
    content = study.request(url).content
    assert content == read_copy("items/a.jpg")
    assert study.request(url, range="bytes=0-199").content == content[:200]

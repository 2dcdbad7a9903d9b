"""A photo as people save it gives what a clean one gives."""

import io
import struct
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

from jaxtoon import InputError, read_photo, write_photo
from jaxtoon.media.photos import read_original

STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_every_orientation_reads_upright(head, suffix):
    for orientation, turn in STORED_AS.items():
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(head).transpose(turn).save("a" + suffix, exif=exif)
        assert difference(read_photo("a" + suffix), head) < 7, orientation


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "RGB", {"progressive": True, "quality": 95}),
        ("a.jpg", "CMYK", {"quality": 95}),
        ("a.tif", "CMYK", {}),
        ("a.png", "RGBA", {}),
        ("a.png", "P", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.bmp", "RGB", {}),
        ("ünï 顔.JPG", "RGB", {"format": "PNG"}),
        ("a.mp4", "RGB", {"format": "PNG"}),
    ],
)
def test_colour_modes_and_names(head, name, mode, options):
    image = Image.fromarray(head)
    (image.quantize() if mode == "P" else image.convert(mode)).save(name, **options)
    assert difference(read_photo(name), head) < 4


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_lossless_formats_keep_every_bit(suffix, channels, dtype):
    pixels = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(9, 7, channels))
    write_photo("a" + suffix, pixels.astype(dtype))
    np.testing.assert_array_equal(read_original("a" + suffix).pixels, pixels)


@pytest.mark.parametrize("grey", [True, False])
def test_sixteen_bits_are_scaled_not_clipped(head, grey):
    pixels = head[..., [1, 1, 1]] if grey else head
    cv2.imwrite("a.png", (pixels[..., 0] if grey else pixels[..., ::-1]).astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_photo("a.png"), pixels)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_the_profile_is_kept_and_private_metadata_is_not(apply, head, suffix):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Secret Name"
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "Secret Place"}
    Image.fromarray(head).save("a" + suffix, exif=exif.tobytes(), icc_profile=profile)
    assert b"Secret" in Path("a" + suffix).read_bytes()
    assert apply("a" + suffix, "-o", "b" + suffix)[0] == 0
    assert b"Secret" not in Path("b" + suffix).read_bytes()
    with Image.open("b" + suffix) as written:
        assert written.info["icc_profile"] == profile


def test_alpha_and_depth_come_through_the_warp(apply, head):
    alpha = np.full((200, 192, 1), 200, np.uint8)
    write_photo("plain.png", head)
    write_photo("deep.png", np.dstack([head, alpha]).astype(np.uint16) * 257)
    assert apply("plain.png", "deep.png", "-o", "out")[0] == 0
    deep = read_original("out/deep.png").pixels
    assert deep.dtype == np.uint16
    assert (deep[..., 3] == 200 * 257).all()
    assert difference(read_photo("out/deep.png"), read_photo("out/plain.png")) < 2.5


def test_transparency_becomes_white_in_a_jpeg():
    write_photo("a.jpg", np.zeros((8, 8, 4), np.uint8))
    assert read_photo("a.jpg").min() == 255


def test_an_animation_that_is_read_as_a_still_says_so(apply, head):
    Image.fromarray(head).save("a.webp", append_images=[Image.fromarray(head // 2)])
    code, _, lines = apply("a.webp", "-o", "b.png")
    assert (code, lines[0]) == (0, "jaxtoon: a.webp: only its first frame is read")


def test_heic(shared, monkeypatch):
    file = shared / "data/samples/phone.HEIC"
    assert read_photo(file).std() > 20
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"phone\.HEIC.*jaxtoon\[heic\]"):
        read_photo(file)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".bmp", ".gif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.95])
def test_a_truncated_photo_is_named_in_one_line(apply, head, suffix, share):
    path = Path("cut" + suffix)
    write_photo(path, head)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    code, _, [line] = apply(path, "-o", "out.png")
    assert code == 1
    assert path.name in line
    assert ("truncated" if share else "empty") in line
    assert not Path("out.png").exists()


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_jpeg_with_a_hole_is_refused_but_not_one_with_spare_bytes(head, mode):
    Image.fromarray(head).convert(mode).save("a.jpg", quality=95)
    whole = Path("a.jpg").read_bytes()
    Path("spare.jpg").write_bytes(whole[:-2] + bytes(range(40)) + whole[-2:])
    Path("hole.jpg").write_bytes(whole[:4000] + whole[7000:])
    assert difference(read_photo("spare.jpg"), read_photo("a.jpg")) < 0.5
    with pytest.raises(InputError, match=r"hole\.jpg.*damaged"):
        read_photo("hole.jpg")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("exif", [b"no header", b"II*\0\xff\xff\xff\x7f", b"II*\0\x08"])
def test_broken_exif_is_passed_over(head, exif):
    Image.fromarray(head).save("a.png", exif=exif)
    np.testing.assert_array_equal(read_photo("a.png"), head)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bit_grey_is_turned_upright(head, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(head[..., 1]).astype(np.uint16) * 257).save("a" + suffix, exif=exif)
    np.testing.assert_array_equal(read_photo("a" + suffix)[..., 1], head[..., 1])


@pytest.mark.parametrize("side", [12_300, 60_000])
def test_too_many_pixels_are_refused_from_the_header(apply, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    Path("big.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT") + chunk(b"IEND"))
    code, _, lines = apply("big.png", "-o", "out.png")
    assert (code, lines) == (1, ["jaxtoon: big.png: larger than the limit of 150 megapixels"])


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(head, mode, progressive):
    Image.fromarray(head).convert(mode).save("a.jpg", progressive=progressive)
    whole = Path("a.jpg").read_bytes()
    for video in (b"", b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(9000)):
        Path("open.jpg").write_bytes(whole[:-2] + video)
        np.testing.assert_array_equal(read_photo("open.jpg"), read_photo("a.jpg"))
    for end in (-40, whole.rindex(b"\xff\xc4"), whole.rindex(b"\xff\xda")):
        Path("cut.jpg").write_bytes(whole[:end])
        with pytest.raises(InputError, match=r"cut\.jpg.*damaged"):
            read_photo("cut.jpg")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("depth", [np.uint8(1), np.uint16(257)])
def test_a_large_profile_is_kept_at_any_depth(head, name, depth):
    small = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = struct.pack(">I", 140_000) + small[4:] + np.random.default_rng(0).bytes(140_000)
    write_photo(name, head * depth, profile=profile[:140_000], marked=True)
    assert read_original(name).profile == profile[:140_000]
    with Image.open(name) as written:
        assert difference(np.asarray(written), head) < 4


DEEP_TIFFS = {
    "planar": (lambda rgb: np.moveaxis(rgb * np.uint16(257), 2, 0), {"planarconfig": "separate"}),
    "tiled": (lambda rgb: rgb * np.uint16(257), {"tile": (64, 64), "byteorder": ">"}),
    "float": (lambda rgb: rgb / np.float32(255), {"predictor": True}),
    "half float": (lambda rgb: rgb / np.float16(255), {}),
    "32 bits": (lambda rgb: rgb * np.uint32(0x01010101), {}),
    "white is 0": (lambda rgb: ~rgb[..., 0] * np.uint16(257), {"photometric": "miniswhite"}),
    "premultiplied": (
        lambda rgb: np.dstack([rgb * np.uint16(64), np.full(rgb.shape[:2], 255 * 64, np.uint16)]),
        {"extrasamples": ["assocalpha"]},
    ),
}


@pytest.mark.parametrize("kind", DEEP_TIFFS)
def test_deep_tiffs_give_the_picture(head, kind):
    store, options = DEEP_TIFFS[kind]
    tifffile.imwrite("a.tif", store(head), compression="lzw", **{"photometric": "rgb"} | options)
    expected = head[..., [0, 0, 0]] if kind == "white is 0" else head
    np.testing.assert_array_equal(read_photo("a.tif"), expected)
    Path("cut.tif").write_bytes(Path("a.tif").read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"cut\.tif.*damaged"):
        read_photo("cut.tif")


def test_floats_on_an_unknown_scale_are_named(apply, head):
    tifffile.imwrite("a.tif", head.astype(np.float32), photometric="rgb")
    assert "float samples" in apply("a.tif", "-o", "b.png")[2][0]


def test_display_p3_that_is_only_tagged_becomes_a_profile(head):
    pillow_heif = pytest.importorskip("pillow_heif")
    tags = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    pillow_heif.from_pillow(Image.fromarray(head[:64, :64])).save("a.heic", **tags)
    profile = ImageCms.ImageCmsProfile(io.BytesIO(read_original("a.heic").profile))
    orange = Image.new("RGB", (1, 1), (200, 120, 60))
    shown = ImageCms.profileToProfile(orange, profile, ImageCms.createProfile("sRGB"))
    np.testing.assert_allclose(shown.getpixel((0, 0)), (213, 115, 42), atol=2)

import struct
import zlib

import cv2
import numpy as np
import pytest
from drawn import balls, box
from PIL import Image

import pcsdk
from pcsdk.io.pictures import as_frame

FRAME, CENTRES = balls(13)
RGB = Image.fromarray(FRAME[..., ::-1])
GREY = cv2.cvtColor(FRAME, cv2.COLOR_BGR2GRAY)


def turned(path, image=RGB):
    exif = Image.Exif()
    exif[0x0112] = 6
    options = {} if path.suffix == ".tif" else {"quality": 95}
    image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, **options)


def cut_out(path, gain=1):
    pixels = np.dstack([FRAME, np.full_like(GREY, 255)])
    pixels[-8:] = np.random.default_rng(0).integers(0, 256, (8, 480, 4)) * (1, 1, 1, 0)  # garbage that must not show
    cv2.imwrite(str(path), pixels if gain == 1 else pixels.astype(np.uint16) * gain)


def hot_pixel(path):
    pixels = GREY.astype(np.uint16) * 16
    pixels[5, 5] = 65535
    cv2.imwrite(str(path), pixels)


def packed_tiff(path, colours=1):
    """Twelve bits a sample, with no padding."""
    pairs = GREY.astype(np.uint32).reshape(-1, 2) << 4
    data = (pairs[:, 0] << 12 | pairs[:, 1]).astype(">u4").view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()
    tags = {256: 480, 257: 360, 258: 12, 259: 1, 262: colours, 273: 8, 277: 1, 278: 360, 279: len(data)}
    index = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", 9) + index + bytes(4))


SAVERS = {
    "turned.jpg": turned,
    "turned.webp": turned,
    "turned.png": turned,
    "grey.png": lambda path: RGB.convert("L").save(path),
    "grey-alpha.png": lambda path: RGB.convert("LA").save(path),
    "alpha.png": cut_out,
    "alpha-16.png": lambda path: cut_out(path, 257),
    "alpha-16.tif": lambda path: cut_out(path, 257),
    "grey-hot-pixel.tif": hot_pixel,
    "grey-turned-16.tif": lambda path: turned(path, Image.fromarray(GREY.astype(np.uint16) * 257)),
    "grey-turned-16.png": lambda path: turned(path, Image.fromarray(GREY.astype(np.uint16) * 257)),
    "grey-turned.tif": lambda path: turned(path, Image.fromarray(GREY)),
    "12-in-16.ppm": lambda path: cv2.imwrite(str(path), FRAME.astype(np.uint16) * 16),
    "palette.png": lambda path: RGB.quantize(200).save(path),
    "cmyk.jpg": lambda path: RGB.convert("CMYK").save(path, quality=95),
    "cmyk.tif": lambda path: RGB.convert("CMYK").save(path),
    "progressive.jpg": lambda path: RGB.save(path, progressive=True),
    "16-bit.tif": lambda path: cv2.imwrite(str(path), FRAME.astype(np.uint16) * 257),
    "16-bit.png": lambda path: cv2.imwrite(str(path), FRAME.astype(np.uint16) * 257),
    "12-in-16.tif": lambda path: cv2.imwrite(str(path), FRAME.astype(np.uint16) * 16),
    "12-in-16.png": lambda path: cv2.imwrite(str(path), FRAME.astype(np.uint16) * 16),
    "grey-12-in-16.tif": lambda path: cv2.imwrite(str(path), GREY.astype(np.uint16) * 16),
    "grey-packed-12.tif": packed_tiff,
    "grey-float.tif": lambda path: Image.fromarray(GREY.astype(np.float32) / 255).save(path),
    "pommes à compter 写真.PNG": lambda path: RGB.save(path),
    "really-a-png.jpg": lambda path: RGB.save(path, "PNG"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_files_as_people_save_them_give_the_clean_count(nano, tmp_path, name):
    SAVERS[name](tmp_path / name)
    clean = GREY[..., None] if name.startswith("grey") else FRAME
    assert np.abs(as_frame(tmp_path / name).astype(int) - clean).mean() < 2.5
    assert nano.count(tmp_path / name, box=box(CENTRES[0])).count == 13


@pytest.mark.parametrize("array", [GREY, GREY[..., None], np.dstack([FRAME, GREY * 0]), np.asfortranarray(FRAME), RGB])
def test_arrays_of_other_layouts_count_too(nano, array):
    assert nano.count(array, box=box(CENTRES[0])).count == 13


@pytest.mark.parametrize("name", ["turned.jpg", "turned.webp", "alpha.png", "16-bit.png", "16-bit.tif", "cmyk.tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_cut_off_file_is_refused(tmp_path, name, kept):
    path = tmp_path / name
    SAVERS[name](path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(pcsdk.InputError, match=f"{name} .*(empty|damaged).* again"):
        as_frame(path)


@pytest.mark.parametrize("name", ["stack.tif", "film.gif"])
def test_several_pictures_in_one_file_are_ambiguous(tmp_path, name):
    RGB.save(tmp_path / name, save_all=True, append_images=[RGB.rotate(180)])
    with pytest.raises(pcsdk.InputError, match="picture of its own"):
        as_frame(tmp_path / name)


def test_a_deep_tiff_that_would_be_misread_is_refused(tmp_path):
    packed_tiff(tmp_path / "palette.tif", colours=3)
    with pytest.raises(pcsdk.InputError, match="plain RGB or grey"):
        as_frame(tmp_path / "palette.tif")


@pytest.mark.parametrize("side", [13_300, 60_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    png = bytearray(cv2.imencode(".png", FRAME)[1])
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    with pytest.raises(pcsdk.InputError, match="175 megapixels"):
        as_frame(tmp_path / "huge.png")


@pytest.mark.parametrize(
    ("picture", "advice"),
    [
        (None, "imread"),
        ("no-such.jpg", "Check the path"),
        (FRAME.transpose(2, 0, 1), "channels last"),
        (FRAME[None], "one picture"),
        (FRAME[:0], "shape"),
        (FRAME / 255, "uint8"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000, 3)), "megapixels"),
    ],
)
def test_what_is_not_a_picture_says_how_to_fix_it(picture, advice):
    with pytest.raises(pcsdk.InputError, match=advice):
        as_frame(picture)

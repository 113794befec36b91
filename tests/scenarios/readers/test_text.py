import os

import pytest

from plant.base.errors import InputError
from scenarios.readers.text import decode, read_text

TEXT = "supply: 30 °C\nprice: 5 €\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
def test_encodings_and_line_endings(tmp_path, encoding, newline):
    path = tmp_path / "a.txt"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_text(path, 1000) == TEXT


def test_valid_utf8_is_never_taken_for_another_encoding():
    text = "time,Supply [°C],ΔT [K]\n2026-01-01 00:00,30.5,9.5\n"
    assert decode(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("padding", [b"", b"\x1a", bytes(512)], ids=len)
@pytest.mark.parametrize("rows", [0, 20_000])
def test_one_degree_sign_at_the_end_of_a_file(encoding, padding, rows):
    text = "time,p\n" + "2026-01-01 00:00,5\n" * rows + "# 30 °C\n"
    assert decode(text.encode(encoding) + padding) == text


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk"])
def test_other_encodings_keep_their_numbers(encoding):
    text = decode("time,冷水温度 ℃\n2026-01-01 00:00,30.5\n".encode(encoding))
    assert text.startswith("time,") and text.endswith("\n2026-01-01 00:00,30.5\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (b"x" * 1001, "1,001 bytes, and the limit is 1,000 bytes"),
        (b"PK\x03\x04abc", ".xlsx"),
        (b"\x1f\x8b\x08abc", "gzip"),
        (b"%PDF-1.4\n1 0 obj", "pdf"),
        (b"t,p\n" + b"0,12\n" * 50 + b"1,1\x002\n", "partly binary"),
        (bytes(range(256)), "binary"),
        (bytes(100), "binary"),
        (TEXT.encode("utf-16")[:-1], "cut short"),
    ],
    ids=range(10),
)
def test_unusable_contents(tmp_path, data, cause):
    path = tmp_path / "a.txt"
    path.write_bytes(data)
    with pytest.raises(InputError, match=cause) as caught:
        read_text(path, 1000)
    assert caught.value.place == str(path)
    assert caught.value.fix


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent", "no such file"), (".", "folder"), ("x" * 5000, "cannot be read"), ("a\0", "name")],
    ids=range(4),
)
def test_unusable_paths(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / name, 1000)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe"):
        read_text(tmp_path / "pipe", 1000)

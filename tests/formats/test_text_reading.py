import itertools

import pytest

from frametk.errors import UserError
from frametk.formats.text import numbered_lines, parse_seconds, read_text


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("张伟", "utf-8"), ("张伟", "utf-8-sig"), ("张伟", "utf-16"), ("张伟", "gb18030"), ("José", "cp1252")],
)
def test_the_encoding_is_detected(tmp_path, name, encoding):
    text = f"SPEAKER a 1 0.0 1.0 <NA> <NA> {name} <NA> <NA>\n" * 2
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


def test_a_name_outside_ascii_on_the_last_line_of_a_long_file(tmp_path):
    (tmp_path / "a").write_bytes(("0\t1\tdog\n" * 40_000 + "1\t2\tcafé\n").encode())
    assert read_text(tmp_path / "a").endswith("café\n")


@pytest.mark.parametrize(
    "text",
    [
        "Hélène a déjà commencé la réunion, et François arrive à midi.",
        "Jürgen hört die Möwen über der Straße.",
        "¿María y Begoña están aquí? Sí, llegarán mañana.",
        "Gökhan ve Hülya",  # Turkish, but the same in both encodings
    ],
)
def test_western_text_is_not_refused(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a") == text


def test_a_named_encoding_replaces_detection(tmp_path):
    (tmp_path / "a").write_bytes("собака".encode("koi8-r"))
    assert read_text(tmp_path / "a", "koi8-r") == "собака"


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        (bytes(range(8)) * 20, None, "does not look like text"),
        (b"caf\xe9", "utf-8", "is not utf-8 text"),
        (b"a", "utf-9", "not an encoding"),
    ],
)
def test_what_cannot_be_decoded_is_explained(tmp_path, data, encoding, message):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(UserError, match=message):
        read_text(tmp_path / "a", encoding)


def test_lines_are_numbered_as_in_an_editor(tmp_path):
    path = tmp_path / "a"
    path.write_bytes("one\r\n\r\n# note\r\ufefftwo\n".encode())
    assert list(numbered_lines(path, comments=("#",))) == [
        (f"{path}, line 1", "one"),
        (f"{path}, line 4", "two"),
    ]


@pytest.mark.parametrize("text", ["nan", "inf", "-0.5", "1e12", "soon", ""])
def test_impossible_times_are_refused(text):
    with pytest.raises(UserError, match="a, line 3"):
        parse_seconds(text, "a, line 3")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "Иван Мария Ольга Пётр Ян"),
        ("cp1250", "Łukasz Jiří Győző Věra Michał"),
        ("cp1254", "Ayşe Yılmaz Çağla İbrahim Şule kapı"),
        ("cp1257", "Jānis Līga Eglė Kęstutis"),
        ("iso8859-2", "Tomáš Kaśka Łukasz"),
        ("cp850", "José François Möwe Iñaki"),
        ("cp874", "สมชาย มาลี นก"),
        ("shift_jis", "田中 さくら 鈴木 花子 犬 太郎"),
        ("euc_kr", "김민수 이영희 민지 철수 개"),
    ],
)
def test_other_encodings_are_refused_and_not_garbled(tmp_path, encoding, names):
    for pair in itertools.combinations(names.split(), 2):
        text = "".join(f"SPEAKER a 1 0.0 1.0 <NA> <NA> {name} <NA> <NA>\n" for name in pair)
        (tmp_path / "a").write_bytes(text.encode(encoding))
        with pytest.raises(UserError, match="--encoding"):
            read_text(tmp_path / "a")
        assert read_text(tmp_path / "a", encoding) == text

import codecs

import pytest

from f3_envs import F3Error
from f3_envs.textfiles import read_text

BOARD = "######\n#@$ .#\n######\n"
WESTERN = ["plain", "é", "Größe", "naïve — “quoted”", "coding: latin-1 é", "+AGE-"]
SAVES = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16, big end first": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "windows after a mark": lambda text: codecs.BOM_UTF8 + text.encode("cp1252"),
}


@pytest.mark.parametrize("ending", [b"", b"\x1a"])
@pytest.mark.parametrize("save", SAVES)
def test_a_file_reads_the_same_however_it_was_saved(save, ending, tmp_path):
    for title in WESTERN + ([] if "windows" in save else ["Уровень", "倉庫番", "😀"]):
        for text in (f"; {title}\n{BOARD}", BOARD * 200 + f"; {title}\n"):
            (tmp_path / "file").write_bytes(SAVES[save](text) + ending)
            assert read_text(tmp_path / "file") == text


def test_a_title_in_another_code_page_leaves_the_board_whole(tmp_path):
    (tmp_path / "file").write_bytes(f"; 倉庫番、\n{BOARD}".encode("shift_jis"))
    assert read_text(tmp_path / "file").endswith(BOARD)


def test_a_binary_file_is_refused(tmp_path):
    (tmp_path / "file").write_bytes(bytes(range(256)))
    with pytest.raises(F3Error, match="not a text file"):
        read_text(tmp_path / "file")

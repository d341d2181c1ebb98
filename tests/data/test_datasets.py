import openpyxl
import pytest

from iqagl_plugin.data.datasets import PUBLIC, DataConfig, load_set
from iqagl_plugin.errors import ConfigError, TableError

PYIQA = {
    "csiq": ("ref_name,dist_name,dmos", "1600.png", "1600.AWGN.1.png", "awgn"),
    "tid2013": ("ref_name,dist_name,mos", "I01.BMP", "i01_08_2.bmp", "08"),
    "tid2008": ("ref_name,dist_name,mos", "I01.BMP", "I01_01_1.bmp", "01"),
    "kadid10k": ("ref_name,dist_name,dmos", "I01.png", "I01_10_01.png", "jpeg"),
    "live": ("ref_name,dist_name,mos", "refimgs/a.bmp", "jp2k/img1.bmp", "jp2k"),
    "pipal": ("hq_name,dist_name,elo_score", "A0001.bmp", "A0001_03_00.bmp", "03"),
}


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("name", PUBLIC)
def test_a_set_is_fetched_into_the_layout_that_pyiqa_declares(tmp_path, name):
    import pyiqa

    info, (header, reference, distorted, kind) = pyiqa.get_dataset_info(name), PYIQA[name]

    def fetch(wanted, root):
        assert (wanted, root) == (name, tmp_path / "datasets")
        write(tmp_path / info["meta_info_file"], f"{header}\n{reference},{distorted},1\n")
        write(tmp_path / info.get("dataroot_ref", info["dataroot_target"]) / reference)
        write(tmp_path / info["dataroot_target"] / distorted)

    rated = load_set(DataConfig(name, root=tmp_path / "datasets"), fetch)
    assert (rated.lower_better, rated.caveat) == (info["lower_better"], "sample")
    assert [pair.distortion for pair in rated.pairs] == [kind]


def test_the_authors_archives(tmp_path):
    write(tmp_path / "kadid10k/dmos.csv", "dist_img,ref_img,dmos,var\nI01_01_01.png,I01.png,4.5,0")
    write(tmp_path / "tid2013/mos_with_names.txt", "5.5 i01_01_1.bmp\r\n\r\n")
    files = {
        "kadid10k": ("kadid10k/images/I01.png", "kadid10k/images/I01_01_01.png", 4.5),
        "tid2013": (
            "tid2013/reference_images/I01.BMP",
            "tid2013/distorted_images/I01_01_1.bmp",
            5.5,
        ),
        "csiq": ("CSIQ/src_imgs/1600.png", "CSIQ/dst_imgs/awgn/1600.AWGN.1.png", 0.06),
    }
    files = {k: (write(tmp_path / r), write(tmp_path / d), x) for k, (r, d, x) in files.items()}
    book = openpyxl.Workbook()
    sheet, margin = book.create_sheet("all_by_image"), [None] * 3
    header = ["image", "dst_idx", "dst_type", "dst_lev", "dmos_std", "dmos"]
    for row in ([], [], [], margin + header, [*margin, 1600, 1, "noise", 1, 0.01, 0.06]):
        sheet.append(row)
    book.save(tmp_path / "CSIQ/csiq.DMOS.xlsx")
    for name, expected in files.items():
        (pair,) = load_set(DataConfig(name, root=tmp_path)).pairs
        assert (pair.reference, pair.distorted, pair.rating) == expected


def test_tid2013s_mixed_case_names_are_found(rated_images):
    table = rated_images / "tid2013" / "sample.csv"
    rated = load_set(DataConfig("tid2013", table, rated_images))
    assert (len(rated.pairs), rated.caveat) == (59, "sample")


def test_a_failed_download_says_where_to_get_the_set_and_where_to_put_it(tmp_path):
    def fail(name, root):
        raise ConnectionError

    with pytest.raises(TableError, match=r"ponomarenko.info.*tid2013.distorted_images"):
        load_set(DataConfig("tid2013", root=tmp_path), fail)


def test_a_wrong_range_direction_or_name_is_refused(small_set):
    with pytest.raises(TableError, match="outside the range 1 to 5"):
        load_set(DataConfig("mine", small_set, range=(1, 5)))
    with pytest.raises(ConfigError, match="csiq has lower_better: true"):
        load_set(DataConfig("csiq", lower_better=False))
    with pytest.raises(ConfigError, match="needs a table"):
        load_set(DataConfig("mine"))

import openpyxl
import pytest

from iqagl_plugin.data.datasets import DataConfig, load_set
from iqagl_plugin.errors import ConfigError, TableError


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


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


def test_pipals_validation_pairs_are_found_in_their_own_folders(tmp_path):
    rows = ["hq_name,dist_name,scaled_elo_score,elo_score,official_split"]
    rows += ["A0001.bmp,A0001_00_00.bmp,0.5,1400,train", "A0005.bmp,A0005_10_00.bmp,0.6,1500,val"]
    write(tmp_path / "meta_info/meta_info_PIPALDataset.csv", "\n".join(rows))
    names = "Train_Ref/A0001", "Dist_Imgs/A0001_00_00", "Val_Ref/A0005", "Val_Dist/A0005_10_00"
    files = [write(tmp_path / "PIPAL" / f"{name}.bmp") for name in names]
    pairs = load_set(DataConfig("pipal", root=tmp_path)).pairs
    assert [path for pair in pairs for path in (pair.reference, pair.distorted)] == files


def test_tid2013s_mixed_case_names_are_found(rated_images):
    table = rated_images / "tid2013" / "sample.csv"
    rated = load_set(DataConfig("tid2013", table, rated_images))
    assert (len(rated.pairs), rated.caveat) == (59, "sample")


def test_a_wrong_range_direction_or_name_is_refused(small_set):
    with pytest.raises(TableError, match="outside the range 1 to 5"):
        load_set(DataConfig("mine", small_set, range=(1, 5)))
    with pytest.raises(ConfigError, match="csiq has lower_better: true"):
        load_set(DataConfig("csiq", lower_better=False))
    with pytest.raises(ConfigError, match="needs a table"):
        load_set(DataConfig("mine"))

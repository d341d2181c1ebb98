"""Public sets, fetched by the hub's real client from a server that the tests run."""

import hashlib
import io
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyiqa
import pytest
from huggingface_hub import constants
from pyiqa.data.dataset_api import dataset_download_name

from iqagl_plugin.data.datasets import PUBLIC, DataConfig, load_set
from iqagl_plugin.errors import TableError
from iqagl_plugin.toolbox.downloads import fetch

PYIQA = {
    "csiq": ("ref_name,dist_name,dmos", "1600.png", "1600.AWGN.1.png", "awgn"),
    "tid2013": ("ref_name,dist_name,mos", "I01.BMP", "i01_08_2.bmp", "08"),
    "tid2008": ("ref_name,dist_name,mos", "I01.BMP", "I01_01_1.bmp", "01"),
    "kadid10k": ("ref_name,dist_name,dmos", "I01.png", "I01_10_01.png", "jpeg"),
    "live": ("ref_name,dist_name,mos", "refimgs/a.bmp", "jp2k/img1.bmp", "jp2k"),
    "pipal": ("hq_name,dist_name,elo_score", "A0001.bmp", "A0001_03_00.bmp", "03"),
}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("ETag", hashlib.sha1(content or b"").hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.server.sent.append(Path(self.path).name)
        self.wfile.write(self.server.files.get(self.path, b""))


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.sent = {}, []
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def publish(hub, name, length=None):
    """One pair, where pyiqa looks for it and in the layout that it declares."""
    info, (header, reference, distorted, _) = pyiqa.get_dataset_info(name), PYIQA[name]
    folders = info.get("dataroot_ref", info["dataroot_target"]), info["dataroot_target"]
    stream, archive = io.BytesIO(), dataset_download_name[name]
    with tarfile.open(fileobj=stream, mode="w" if archive.endswith(".tar") else "w:gz") as tar:
        for folder, file in zip(folders, (reference, distorted), strict=True):
            member = tarfile.TarInfo(Path(folder, file).relative_to("datasets").as_posix())
            member.size = 4096
            tar.addfile(member, io.BytesIO(bytes(member.size)))
    sets, table = "/datasets/chaofengc/IQA-PyTorch-Datasets", Path(info["meta_info_file"]).name
    rows = f"{header}\n{reference},{distorted},1\n"
    hub.files[f"{sets}-metainfo/resolve/main/{table}"] = rows.encode()
    hub.files[f"{sets}/resolve/main/{archive}"] = stream.getvalue()[:length]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_set_is_fetched_into_the_layout_that_pyiqa_declares(hub, tmp_path, name):
    publish(hub, name)
    rated = load_set(DataConfig(name, root=tmp_path / "new"), fetch)
    assert rated.lower_better == pyiqa.get_dataset_info(name)["lower_better"]
    assert (rated.caveat, [pair.distortion for pair in rated.pairs]) == ("sample", [PYIQA[name][3]])


def test_a_failed_download_says_where_to_get_the_set_and_where_to_put_it(hub, tmp_path):
    with pytest.raises(TableError, match=r"ponomarenko.info.*tid2013.distorted_images"):
        load_set(DataConfig("tid2013", root=tmp_path), fetch)


def test_half_an_archive_leaves_no_half_set_and_the_next_try_succeeds(hub, tmp_path):
    publish(hub, "pipal", length=6000)
    with pytest.raises(TableError, match="could not be downloaded"):
        load_set(DataConfig("pipal", root=tmp_path), fetch)
    assert not list(tmp_path.rglob("*.bmp"))
    publish(hub, "pipal")
    assert len(load_set(DataConfig("pipal", root=tmp_path), fetch).pairs) == 1


def test_nothing_that_is_there_is_fetched_again(hub, tmp_path):
    publish(hub, "csiq")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fetch, ["csiq"] * 3, [tmp_path] * 3))
    (table := tmp_path / PUBLIC["csiq"].toolbox_table).unlink()
    (image := next(tmp_path.rglob("1600.png"))).write_text("mine")
    fetch("csiq", tmp_path)
    assert table.exists() and image.read_text() == "mine" and hub.sent.count("csiq.tgz") == 1

import functools
import hashlib
import http.server
import io
import re
import threading
import zipfile
from pathlib import Path

import pytest
import requests

from data import catalogue
from data.download import Download
from enmf.errors import InputError

FILES = {"ratings.txt": "1 1 2\n1 2 4\n2 1 3.5\n", "trust.txt": "1 2 1\n"}
SIDE = {
    "ml-100k": {"user_attributes", "item_attributes"},
    "ml-1m": {"user_attributes", "item_attributes"},
    "ciao": {"item_attributes", "trust"},
    "epinions": {"trust"},
    "filmtrust": {"trust"},
    "yelp": {"friends", "compliments", "category", "city"},
    "gowalla": set(),
    "ml-latest-small": {"item_attributes"},
}


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_real_data_sets(name, data_dir):
    log = catalogue.load(name, data_dir)
    assert (*log.shape, len(log)) == catalogue.DATA_SETS[name].counts
    assert log.side.names == SIDE[name]


def test_real_side_information(data_dir):
    log = catalogue.load("ml-100k", data_dir)
    toy_story = log.item_features()[log.items.encode(1)].indices
    assert {log.side.item_attributes.names[at] for at in toy_story} == {
        *("genres=Animation", "genres=Children's", "genres=Comedy", "year")
    }
    yelp = catalogue.load("yelp", data_dir)
    assert yelp.link_matrix("friends").nnz == 158_590
    assert yelp.link_matrix("category").shape == (14_284, 511)


@pytest.mark.parametrize("name", ["ciao", "yelp"])
def test_download_checksums_are_those_of_the_real_files(name, data_dir):
    listed = {download.name: download.sha256 for download in catalogue.DATA_SETS[name].downloads}
    assert catalogue.checksums(name, data_dir) == listed


class Site:
    """A loopback server that stands in for FilmTrust's publisher."""

    def __init__(self):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, text in FILES.items():
                archive.writestr(f"filmtrust/{name}", text)
                archive.writestr(f"__MACOSX/filmtrust/{name}", "litter")
        self.archive = self.body = packed.getvalue()
        self.status, self.length, self.requests = 200, len(self.body), 0


class Handler(http.server.BaseHTTPRequestHandler):
    def __init__(self, site, *args):
        self.site = site
        super().__init__(*args)

    def do_GET(self):
        self.site.requests += 1
        self.send_response(self.site.status)
        self.send_header("Content-Length", str(self.site.length))
        self.end_headers()
        self.wfile.write(self.site.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site()
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/filmtrust.zip"
        download = Download("filmtrust.zip", url, hashlib.sha256(site.archive).hexdigest())
        tiny = catalogue.DataSet((2, 2, 3), tuple(FILES), (download,))
        monkeypatch.setattr(catalogue, "DATA_SETS", {"filmtrust": tiny})
        monkeypatch.setattr(catalogue, "cache_dir", lambda: tmp_path)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield site
        server.shutdown()


def test_downloads_once_and_mends_the_cache(site, tmp_path):
    assert catalogue.load("filmtrust").ratings.tolist() == [2, 4, 3.5]
    (tmp_path / "filmtrust/ratings.txt").write_text("1 1 2\n")
    assert catalogue.load("filmtrust").ratings.tolist() == [2, 4, 3.5]
    assert site.requests == 1


@pytest.mark.parametrize("fault", ["corrupt", "cut off", "unavailable"])
def test_a_failed_download_says_where_to_put_the_file(site, tmp_path, fault):
    if fault == "unavailable":
        site.status = 503
    else:
        site.body = site.archive[::-1] if fault == "corrupt" else site.archive[:50]
    target = tmp_path / "filmtrust/filmtrust.zip"
    with pytest.raises(InputError, match="checksum" if fault == "corrupt" else "download") as error:
        catalogue.load("filmtrust")
    assert str(error.value).endswith(f"save it as {target}")
    assert not list(target.parent.iterdir())

    target.write_bytes(site.archive)
    assert len(catalogue.load("filmtrust")) == 3 and site.requests == 1


def test_a_bad_certificate_gets_advice_that_works(site, tmp_path, monkeypatch):
    def expired(*arguments, **options):
        raise requests.exceptions.SSLError("certificate has expired")

    monkeypatch.setattr(requests, "get", expired)
    with pytest.raises(InputError, match=r"certificate.*curl --insecure") as error:
        catalogue.load("filmtrust")
    Path(re.findall('--output "(.*)"', str(error.value))[0]).write_bytes(site.archive)
    assert len(catalogue.load("filmtrust")) == 3 and site.requests == 0


def test_supplied_files_are_checked_by_their_counts(tmp_path):
    with pytest.raises(InputError, match=r"needs ratings\.txt, trust\.txt in"):
        catalogue.load("filmtrust", tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=r"\(2, 2, 3\).*instead of \(1508, 2071, 35494\)"):
        catalogue.load("filmtrust", tmp_path)


def test_names_without_a_source():
    with pytest.raises(InputError, match="choose from ml-100k"):
        catalogue.load("ml-2m")
    with pytest.raises(InputError, match="no download"):
        catalogue.load("gowalla")

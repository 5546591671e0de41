"""Datasets behind a real HTTP server and an S3-compatible one, both on loopback."""

import os
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mj_common.errors import MjError
from mj_datasets import Index
from mj_datasets.loading.stream import Stream
from mj_datasets.shards import storage
from mj_datasets.shards.dataset import DamagedShard, Dataset
from tests.built import build, sample_games, small_data, write_logs


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return small_data(tmp_path_factory) / "shards"


@pytest.fixture(autouse=True)
def impatient_and_direct(monkeypatch):
    monkeypatch.setattr(storage, "FIRST_PAUSE", 0)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("AWS_", "MJ_CACHE")):
            monkeypatch.delenv(name)


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests[self.path] += 1
        self.fault = self.server.fault(self.path, self.server.requests[self.path])
        if isinstance(self.fault, int):
            self.send_error(self.fault)
        else:
            super().do_GET()

    def copyfile(self, source, target):
        data = source.read()
        target.write({"cut": data[: len(data) // 2], "garbled": data[::-1]}.get(self.fault, data))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(shards):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=shards.parent)) as server:
        server.requests, server.fault = Counter(), lambda path, attempt: None
        server.url = f"http://127.0.0.1:{server.server_port}/shards/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def epoch(dataset, **options):
    return b"".join(batch.features.tobytes() for batch in Stream(dataset, **options))


def tars_asked_for(server):
    return sum(count for path, count in server.requests.items() if path.endswith(".tar"))


def test_http_gives_the_batches_of_the_folder(server, shards):
    assert epoch(server.url) == epoch(shards)
    assert tars_asked_for(server) == len(Dataset(shards).manifest.of_split("train"))
    assert epoch(server.url, where="dan > 6") == epoch(shards, where="dan > 6")


def test_an_index_at_a_url_fetches_only_what_a_query_needs(server, shards):
    remote, local = (Index(place).decisions for place in (server.url, shards))
    assert remote.head(5).collect().equals(local.head(5).collect())
    assert sum("/decisions/" in path for path in server.requests) < 4
    ours, theirs = (rows.filter(choice="pon").select("row").collect() for rows in (remote, local))
    assert ours.equals(theirs)


def test_passing_faults_are_outlasted(server, shards):
    faults = {1: 503, 2: "cut", 3: "garbled"}
    server.fault = lambda path, attempt: faults.get(attempt) if path.endswith(".tar") else None
    assert epoch(server.url) == epoch(shards)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (500, MjError),
        (403, MjError),
        ("cut", MjError),
        (404, DamagedShard),
        ("garbled", DamagedShard),
    ],
)
def test_a_lasting_fault_names_the_shard(server, shards, fault, error):
    name = Dataset(shards).manifest.shards[3].name
    server.fault = lambda path, attempt: fault if name in path else None
    with pytest.raises(error, match=name):
        epoch(server.url)


def test_a_url_without_a_dataset_is_explained(server):
    with pytest.raises(MjError, match="no dataset"):
        Dataset(server.url + "elsewhere")


def test_a_cache_saves_downloads_and_survives_damage(server, shards, tmp_path):
    dataset = Dataset(server.url, cache=tmp_path)
    epoch(dataset)
    downloads = tars_asked_for(server)
    os.truncate(next(tmp_path.iterdir()), 10)
    assert epoch(dataset) == epoch(shards)
    assert tars_asked_for(server) == downloads + 1


def test_a_cache_keeps_its_bound_and_others_files(server, shards, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    limit = Dataset(shards).manifest.size(["tar"]) // 3
    for _ in Stream(Dataset(server.url, cache=tmp_path, cache_bytes=limit), shuffle=False):
        pass
    assert limit / 2 < sum(path.stat().st_size for path in tmp_path.glob("*.mjcache")) <= limit
    assert (tmp_path / "notes.txt").exists()


@pytest.fixture
def bucket(impatient_and_direct, monkeypatch, tmp_path):
    s3fs, moto = pytest.importorskip("s3fs"), pytest.importorskip("moto.server")
    server = moto.ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    files = s3fs.S3FileSystem(use_listings_cache=False)
    files.mkdir("games")
    yield files
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def test_s3_is_built_streamed_and_repaired(bucket, tmp_path):
    url, games = "s3://games/shards", sample_games()
    build(tmp_path, write_logs(tmp_path / "first", games[:2]), "--shards", url)
    pinned = Dataset(url)
    before = epoch(pinned)
    build(tmp_path, write_logs(tmp_path / "second", games[2:4]), "--shards", url)
    build(tmp_path)
    assert epoch(pinned) == before
    assert Dataset(url).manifest == Dataset(tmp_path / "shards").manifest
    assert epoch(url) == epoch(tmp_path / "shards")

    shard = Dataset(url).manifest.shards[0]
    bucket.pipe_file(f"{url}/{shard.files['tar'].path}", b"damaged")
    with pytest.raises(DamagedShard, match=shard.name):
        epoch(url)
    assert build(tmp_path, "--shards", url, "--prune")["shards_written"] == 1
    assert epoch(url) == epoch(tmp_path / "shards")
    assert not [path for path in bucket.find(url) if "retired" in path or "staging" in path]
    with pytest.raises(MjError, match="no dataset"):
        Dataset("s3://games/elsewhere")

"""Fetching the ready model's files, from a local server that stands in for the Hugging Face hub."""

import contextlib
import hashlib
import http.server
import logging
import threading
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from support import RATE, copy_recipe
from untrained import bursts

import frametk
from frametk.models import hub

CONTENT = bytes(range(256)) * 400
FILE = hub.HubFile("owner/models", "net.onnx", "a" * 40, hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def server(tmp_path, monkeypatch):
    """`faults` lists what to do with the next requests of each method: a status, "drop", "other" or "hang"."""
    state = SimpleNamespace(faults={"HEAD": [], "GET": []}, requests=[], ended=threading.Event())

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            state.requests.append((self.command, self.path))
            fault = state.faults[self.command].pop(0) if state.faults[self.command] else None
            if fault == "hang":
                state.ended.wait()
                return
            start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
            body = (CONTENT[::-1] if fault == "other" else CONTENT)[start:]
            self.send_response(fault if isinstance(fault, int) else 206 if start else 200)
            for name, value in {
                "X-Repo-Commit": FILE.revision,
                "ETag": '"e"',
                "Content-Length": len(body),
            }.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                with contextlib.suppress(ConnectionError):
                    self.wfile.write(body[: 1000 if fault == "drop" else None])

        do_GET = do_HEAD = answer

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{running.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub, "_PAUSES_SECONDS", (0, 0, 0))
        monkeypatch.delenv("FRAMETK_EMBEDDER", raising=False)
        yield state
        state.ended.set()
        running.shutdown()


def test_a_file_is_fetched_once_at_its_revision(server):
    assert hub.fetch(FILE, "").read_bytes() == CONTENT
    assert {path for _, path in server.requests if "owner" in path} == {
        f"/owner/models/resolve/{FILE.revision}/net.onnx"
    }
    server.requests.clear()
    assert hub.fetch(FILE, "").read_bytes() == CONTENT
    assert server.requests == []


@pytest.mark.parametrize(("method", "faults"), [("HEAD", [503, 429]), ("GET", [500, 503]), ("GET", ["drop"])])
def test_passing_faults_are_outlasted(server, method, faults):
    server.faults[method] += faults
    assert hub.fetch(FILE, "").read_bytes() == CONTENT
    assert server.faults[method] == []


def test_other_bytes_are_refused_and_not_kept(server):
    server.faults["GET"] += ["other"]
    with pytest.raises(
        frametk.UserError, match=r"net\.onnx \(what came has the wrong checksum\).*give a copy"
    ):
        hub.fetch(FILE, "a copy")
    assert hub.fetch(FILE, "").read_bytes() == CONTENT


def test_a_damaged_cache_is_mended(server):
    hub.fetch(FILE, "").write_bytes(b"half")
    assert hub.fetch(FILE, "").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("faults", "reason"), [([403], "status 403"), ([503] * 4, "status 503"), (["hang"], "ReadTimeout")]
)
def test_without_the_hub_one_line_says_so_and_builtin_runs(server, monkeypatch, capsys, faults, reason):
    monkeypatch.setattr(hub, "_PATIENCE_SECONDS", 0.5 if faults == ["hang"] else 60)
    server.faults["HEAD"] += faults
    model = frametk.load()
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line and "'builtin' runs" in line and "as many errors" in line
    assert len(server.requests) == len(faults)
    assert model.name == "builtin" and model.embed(bursts(1), RATE).shape == (128,)


def test_pretrained_by_name_is_never_replaced(server):
    server.faults["HEAD"] += [404]
    with pytest.raises(frametk.UserError, match=r"campplus.*status 404.*--embedder FILE"):
        frametk.load("pretrained")


@pytest.mark.parametrize(
    ("method", "fault", "overrides", "remedy"),
    [
        ("HEAD", 403, (), "speaker.from"),
        ("GET", "drop", (), "speaker.from"),
        ("HEAD", 404, ("speaker.from=builtin",), "osd.pretrained_from"),
        ("GET", 403, ("speaker.from=builtin", "frontend=ssl"), "frontend.encoder"),
        ("HEAD", 503, ("start_from=pretrained",), "FRAMETK_EMBEDDER"),
        ("HEAD", 404, ("speaker.hub=no such/owner/net.onnx",), "cannot name a repository"),
    ],
)
def test_a_recipe_without_the_hub_stops_with_one_line(
    server, tmp_path, frametk, monkeypatch, caplog, method, fault, overrides, remedy
):
    monkeypatch.setattr("huggingface_hub.file_download.time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setattr(logging.getLogger("huggingface_hub"), "handlers", [caplog.handler])
    server.faults[method] += [fault] * 100
    done = frametk("check", "--stages", "5,6", *overrides, cwd=copy_recipe("meetings", tmp_path))
    (line,) = done.err.splitlines()
    assert done.status == 1 and remedy in line and not caplog.records

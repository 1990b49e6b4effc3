"""Against local servers that misbehave."""

import hashlib
import zipfile

import numpy as np
import pytest
from corpus_support import QuietFiles, serving

from frametk.data.download import fetch, unpacked
from frametk.errors import UserError

BODY = np.random.default_rng(0).bytes(400_000)


def flaky(sends, requests, body=BODY, tag='"1"', takes_ranges=True):
    """Each answer stops after the next number of bytes in `sends`."""

    class Handler(QuietFiles):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            requests.append(start)
            start = start if takes_ranges and self.headers.get("If-Range") == tag else 0
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(body) - start)
            self.send_header("ETag", tag)
            self.end_headers()
            self.wfile.write(body[start:][: sends.pop(0) if sends else None])

    return Handler


def test_a_broken_transfer_carries_on_at_once_and_in_the_next_run(tmp_path):
    requests = []
    with serving(tmp_path, flaky([2**17, 2**16, 0, 0, 0], requests)) as url:
        with pytest.raises(UserError, match=r"file\.bin by hand"):
            fetch(f"{url}/file.bin", tmp_path)
        assert not (tmp_path / "file.bin").exists()
        assert fetch(f"{url}/file.bin", tmp_path).read_bytes() == BODY
        fetch(f"{url}/file.bin", tmp_path)
    assert requests == [0, 2**17, *[3 * 2**16] * 4]


@pytest.mark.parametrize("second", [{"body": BODY[::-1], "tag": '"2"'}, {"takes_ranges": False}])
def test_a_part_is_not_joined_to_what_does_not_continue_it(tmp_path, second):
    with serving(tmp_path, flaky([2**17, 0, 0, 0], [])) as url, pytest.raises(UserError):
        fetch(f"{url}/file.bin", tmp_path)
    with serving(tmp_path, flaky([], [], **second)) as url:
        assert fetch(f"{url}/file.bin", tmp_path).read_bytes() == second.get("body", BODY)


def test_a_server_that_always_stops_short_is_given_up(tmp_path):
    requests = []
    with serving(tmp_path, flaky([2**17] * 9, requests, takes_ranges=False)) as url, pytest.raises(UserError):
        fetch(f"{url}/file.bin", tmp_path)
    assert len(requests) == 4


def test_a_busy_server_and_dropped_connections_are_tried_again(tmp_path):
    troubles = [503, "no answer"]

    class Handler(flaky([100], [])):
        def do_GET(self):
            if not troubles:
                super().do_GET()
            elif troubles.pop(0) == 503:
                self.send_error(503)

    with serving(tmp_path, Handler) as url:
        assert fetch(f"{url}/file.bin", tmp_path).read_bytes() == BODY


def test_a_file_with_another_checksum_is_not_used(tmp_path):
    right = hashlib.sha256(BODY).hexdigest()
    with serving(tmp_path, flaky([], [], body=BODY[::-1])) as url, pytest.raises(UserError, match="SHA-256"):
        fetch(f"{url}/file.bin", tmp_path, sha256=right)
    with serving(tmp_path, flaky([], [])) as url:
        assert fetch(f"{url}/file.bin", tmp_path, sha256=right).read_bytes() == BODY
        (tmp_path / "file.bin").write_bytes(b"put by hand")
        with pytest.raises(UserError, match=r"file\.bin does not have the SHA-256"):
            fetch(f"{url}/file.bin", tmp_path, sha256=right)


@pytest.mark.parametrize(("status", "reason"), [(401, "401"), (200, "web page")])
def test_a_refusal_or_a_login_page_is_not_kept(tmp_path, status, reason):
    class Handler(QuietFiles):
        def do_GET(self):
            self.send_error(status)

    with serving(tmp_path, Handler) as url, pytest.raises(UserError, match=f"{reason}.*by hand"):
        fetch(f"{url}/a.zip", tmp_path)
    assert not (tmp_path / "a.zip").exists()


def test_an_archive_put_by_hand_is_unpacked_once(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("corpus/x", "1")
    folder = unpacked("http://127.0.0.1:1/a.zip", tmp_path)
    (tmp_path / "a.zip").unlink()
    assert unpacked("http://127.0.0.1:1/a.zip", tmp_path) == folder
    assert (folder / "corpus/x").read_text() == "1"

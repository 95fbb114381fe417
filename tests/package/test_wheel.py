"""What sets the installed wheel apart from a build for this machine. `wheel` runs these."""

import importlib.metadata
import os
import platform
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import everbloom

SITE = Path(everbloom.__file__).parents[1]
BUNDLED = SITE / "everbloom.libs"
USE = """
import sys, everbloom
with everbloom.Store(sys.argv[1]).create("seen", 1000) as seen:
    assert seen.add_many(["a", "b", "a"]) == [True, True, False]
    print(open("/proc/self/maps").read())
"""


def use(location, launcher=(), **variables):
    trust = ("SSL_CERT_FILE", "SSL_CERT_DIR", "EVERBLOOM_REDIS_CA")
    environment = {name: value for name, value in os.environ.items() if name not in trust}
    command = [*launcher, sys.executable, "-c", USE, location]
    return subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=60
    )


def mapped(done, names):
    assert done.returncode == 0, done.stderr
    return {Path(path) for path in re.findall(rf"/\S*/lib(?:{names})[-.][^/\s]*", done.stdout)}


@pytest.fixture
def tls_url(tmp_path):
    """A Redis server whose certificate is tmp_path/cert."""
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True
    )
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    options = f"""--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no
                  --tls-cert-file cert --tls-key-file key --logfile log"""
    log = tmp_path / "log"
    log.touch()
    with subprocess.Popen(["redis-server", *options.split()], cwd=tmp_path) as server:
        try:
            while "Ready to accept" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.02)
            yield f"rediss://127.0.0.1:{port}"
        finally:
            server.kill()


def test_it_loads_its_own_libraries_and_not_the_machines(tmp_path):
    libraries = mapped(use(tmp_path / "store"), "lmdb|hiredis|ssl|crypto|xxhash|utf8proc")
    assert libraries == set(BUNDLED.iterdir())
    assert len(libraries) == 5


def test_it_runs_on_the_glibc_of_its_tag(tmp_path, tls_url):
    tags = re.findall("Tag: (.*)", importlib.metadata.distribution("everbloom").read_text("WHEEL"))
    assert tags == [f"cp310-abi3-manylinux_2_28_{platform.machine()}"]
    old = Path(os.environ["SYSROOT"], "lib64").resolve()
    launcher = [old / "ld-2.28.so", "--library-path", old]
    for location in tmp_path / "store", tls_url:
        done = use(location, launcher, EVERBLOOM_REDIS_CA=str(tmp_path / "cert"))
        assert mapped(done, "c") == {old / "libc-2.28.so"}


def test_it_has_the_licence_of_all_that_it_holds():
    (licences,) = SITE.glob("everbloom-*.dist-info/licenses")
    assert "MIT" in (licences / "LICENSE").read_text()
    for package, words in [
        ("lmdb", "OpenLDAP Public License"),
        ("libhiredis", "Salvatore Sanfilippo"),
        ("libutf8proc", "Public Software Group"),
        ("openssl", "Apache License"),
        ("xxhash", "Yann Collet"),
    ]:
        files = [path for path in licences.glob(f"{package}-*/**/*") if path.is_file()]
        assert any(words in path.read_text() for path in files), package


def test_it_names_no_directory_of_the_build():
    for library in [*BUNDLED.iterdir(), SITE / "everbloom/_core.abi3.so"]:
        assert library.read_bytes().count(b"/build/conda/") == 0, library


def test_a_certificate_that_the_machine_does_not_trust_is_refused(tls_url):
    assert "certificate is not trusted" in use(tls_url).stderr


def test_openssls_variable_names_what_to_trust(tls_url, tmp_path):
    done = use(tls_url, SSL_CERT_FILE=str(tmp_path / "cert"))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem"]
)
def test_it_trusts_what_the_machine_trusts(tls_url, tmp_path, bundle):
    etc = tmp_path / "etc"
    (etc / bundle).parent.mkdir(parents=True)
    (etc / bundle).write_bytes((tmp_path / "cert").read_bytes())
    with_own_etc = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc]
    if subprocess.run([*with_own_etc, "true"]).returncode:
        pytest.skip("this machine allows no mount namespace")
    done = use(tls_url, with_own_etc)
    assert done.returncode == 0, done.stderr

"""Passwords, addresses, TLS and Unix sockets."""
import signal
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from client import Client, encode
from rig import Rig, Server, wait_until

NOAUTH = "-NOAUTH Authentication required."
ABORTED = "-EXECABORT Transaction discarded because of: "
WRONGPASS = "-WRONGPASS invalid username-password pair or user is disabled."


def test_a_password(rig: Rig) -> None:
    server = rig.serve(EVERBLOOM_SERVE_PASSWORD="sesame")
    client = server.connect()
    assert client("HELLO", 3).startswith("NOAUTH")
    client.talk(f"""
        AUTH sesam -> {WRONGPASS}
        AUTH sesame2 -> {WRONGPASS}
        AUTH other sesame -> {WRONGPASS}
        HELLO 3 AUTH default wrong -> {WRONGPASS}
        BF.ADD f a -> {NOAUTH}
        AUTH sesame -> +OK
        BF.ADD f a -> YES
    """)
    stranger = server.connect()
    for name, arity, *_ in client("COMMAND"):
        if name not in (b"auth", b"hello", b"quit"):
            reply = ABORTED + NOAUTH[1:] if name == b"exec" else NOAUTH
            stranger.talk(f"{name.decode()}{' f' * (abs(arity) - 1)} -> {reply}")
    assert stranger("HELLO", 3, "AUTH", "default", "sesame", "SETNAME", "me")[b"proto"] == 3
    assert stranger("BF.EXISTS", "f", "a") is True
    assert stranger("CLIENT", "GETNAME") == b"me"
    assert server.connect()("AUTH", "default", "sesame") == "OK"
    assert "sesame" not in server.log


def test_a_password_that_is_not_needed(client: Client) -> None:
    assert client("AUTH", "sesame").startswith("ERR AUTH <password> called without any password")


def test_loopback_is_the_default(server: Server, client: Client) -> None:
    assert client("PING") == "PONG"
    assert set(server.addresses) <= {f"127.0.0.1:{server.port}", f"[::1]:{server.port}"}


def test_any_other_address_needs_a_password(rig: Rig) -> None:
    # The port is taken, so that not even a server with no such check could listen.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "needs a password" in rig.refusal("--bind", "0.0.0.0", "--port", port)
        rig.environment["EVERBLOOM_SERVE_PASSWORD"] = ""
        assert "needs a password" in rig.refusal("--bind", "0.0.0.0", "--port", port)
        assert "cannot listen on 127.0.0.1" in rig.refusal("--bind", "127.0.0.1", "--port", port)


def test_flushing_needs_its_option(rig: Rig, client: Client) -> None:
    assert client("BF.ADD", "f", "a") == client("CF.ADD", "c", "a") == 1
    assert "--allow-flush" in client("FLUSHDB") and "--allow-flush" in client("FLUSHALL")
    assert rig.names() == ["c", "f"]
    assert rig.serve("--allow-flush").connect()("FLUSHDB") == "OK"
    assert (rig.names(), client("BF.EXISTS", "f", "a")) == ([], 0)


def make_certificate(rig: Rig) -> tuple[Path, Path]:
    certificate, key = rig.directory / "cert.pem", rig.directory / "key.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1",
         "-out", certificate, "-keyout", key],
        check=True, capture_output=True,
    )
    return certificate, key


@pytest.mark.parametrize("least, lowest", [("TLSv1", "1.2"), ("TLSv1.3", "1.3")])
def test_the_lowest_tls_version(rig: Rig, least: str, lowest: str) -> None:
    certificate, key = make_certificate(rig)
    system = rig.directory / "openssl.cnf"
    system.write_text("openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n"
                      f"[c]\nMinProtocol = {least}\nCipherString = DEFAULT@SECLEVEL=0\n")
    server = rig.serve("--tls-cert", certificate, "--tls-key", key, OPENSSL_CONF=str(system))
    for version in "1.1", "1.2", "1.3":
        done = subprocess.run(
            ["openssl", "s_client", "-connect", server.address, "-cipher", "DEFAULT@SECLEVEL=0",
             f"-tls{version.replace('.', '_')}"], input=b"", capture_output=True,
        )
        assert (version, done.returncode == 0) == (version, version >= lowest)


def test_tls(rig: Rig) -> None:
    certificate, key = make_certificate(rig)
    assert "go together" in rig.refusal("--port", 0, "--tls-cert", certificate)
    assert "cannot use" in rig.refusal("--port", 0, "--tls-cert", key, "--tls-key", key)
    server = rig.serve("--tls-cert", certificate, "--tls-key", key)

    server.connect().send(b"\x16\x03\x01")  # a handshake that never goes on
    plain = server.connect()
    plain.send(encode("BF.ADD", "f", "plain"))
    with suppress(ConnectionResetError):
        assert b":1\r\n" not in plain.read_to_end()

    context = ssl.create_default_context(cafile=certificate)
    client = server.connect(3, context.wrap_socket(server.dial(), server_hostname="127.0.0.1"))
    client.talk("BF.MADD f plain a a -> *3 | YES | YES | NO")
    large = bytes(range(256)) * 8000
    client.send(encode("ECHO", large) * 6)  # more than the sockets hold
    assert all([client.read() == large for _ in range(6)])
    client.send(encode("QUIT"))
    assert client.read_to_end() == b"+OK\r\n"


def test_a_unix_socket(rig: Rig) -> None:
    path = rig.directory / "socket"
    server = rig.serve("--socket", path)
    assert server.connect(over=server.dial(path))("BF.ADD", "f", "a") == 1
    assert server.addresses == [str(path)]
    assert "cannot listen" in rig.refusal("--socket", path)
    assert server.connect(over=server.dial(path))("PING") == "PONG"

    server.stop(signal.SIGKILL)
    assert path.is_socket()
    server = rig.serve("--socket", path, "--port", 0)
    wait_until(lambda: str(path) in server.addresses)
    for connection in server.dial(path), server.dial():
        assert server.connect(over=connection)("BF.EXISTS", "f", "a") == 1
    server.stop()
    assert not path.exists()


def test_a_file_is_not_taken_for_a_stale_socket(rig: Rig) -> None:
    path = rig.directory / "file"
    path.write_text("mine")
    assert "cannot listen" in rig.refusal("--socket", path)
    assert path.read_text() == "mine"
    assert "at most" in rig.refusal("--socket", rig.directory / ("s" * 108))

"""A loopback server behind TLS, under an authority of its own."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress


@contextmanager
def behind_tls(endpoint, folder):
    """Yields its address, and the authority's certificate. It serves one GET a connection."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for flags in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {flags}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "own.pem", folder / "own.key")
    behind = ("127.0.0.1", int(endpoint.rpartition(":")[2]))

    def relay(plain):
        with (
            suppress(OSError),
            context.wrap_socket(plain, server_side=True) as client,
            socket.create_connection(behind) as server,
        ):
            server.sendall(client.recv(2**16))
            while data := server.recv(2**16):
                client.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}", folder / "ca.pem"

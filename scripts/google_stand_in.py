"""Leads a client whose endpoints cannot be changed, such as Packer 1.6, to the emulator.

    python3 scripts/google_stand_in.py EMULATOR_PORT

One loopback port is both a metadata server, which hands out a made-up token, and an HTTPS proxy,
which ends the TLS of a connection to Compute Engine and passes the rest to the emulator. It
connects to nothing else. It prints one line of JSON with the environment variables that the client
needs, and serves until SIGINT or SIGTERM.
"""

import argparse
import asyncio
import contextlib
import functools
import json
import ssl
import tempfile
from pathlib import Path

from tls_terminator import LOOPBACK, forward, make_context, port_number, serve_until_stopped

COMPUTE_HOST = "compute.googleapis.com"
ACCOUNT = "/computeMetadata/v1/instance/service-accounts/default"
METADATA = {
    "/computeMetadata/v1/project/project-id": "demo-project",
    f"{ACCOUNT}/email": "builder@demo-project.iam.gserviceaccount.com",
    f"{ACCOUNT}/token": json.dumps(
        {"access_token": "made-up", "token_type": "Bearer", "expires_in": 3600}
    ),
}


def answer(status: str, body: str = "") -> bytes:
    headers = f"Metadata-Flavor: Google\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}".encode()


async def handle(
    context: ssl.SSLContext, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
        head = await reader.readuntil(b"\r\n\r\n")
        match head.decode("latin-1").split(maxsplit=2):
            case ["CONNECT", target, _] if target == f"{COMPUTE_HOST}:443":
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await writer.start_tls(context)
                await forward(port, reader, writer)
            case ["GET", target, _] if body := METADATA.get(target.partition("?")[0]):
                writer.write(answer("200 OK", body))
            case _:
                writer.write(answer("404 Not Found"))


async def serve(folder: Path, emulator_port: int) -> None:
    handler = functools.partial(handle, make_context(folder, COMPUTE_HOST), emulator_port)
    server = await asyncio.start_server(handler, LOOPBACK, 0)
    address = f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
    environment = {
        "GCE_METADATA_HOST": address,
        "HTTPS_PROXY": f"http://{address}",
        "SSL_CERT_FILE": str(folder / "ca.pem"),
        "SSL_CERT_DIR": str(folder),
    }
    await serve_until_stopped(server, environment)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("emulator_port", type=port_number, help=f"its port on {LOOPBACK}")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="google-stand-in-") as folder:
        asyncio.run(serve(Path(folder), arguments.emulator_port))


if __name__ == "__main__":
    main()

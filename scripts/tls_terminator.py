"""Puts TLS in front of a loopback port, for clients such as gcloud that insist on `wss://`.

    python3 scripts/tls_terminator.py EMULATOR_PORT

It makes a throwaway certificate authority with `openssl`, prints one line of JSON with the `port`
that it listens on and the authority's `ca_file`, and serves until SIGINT or SIGTERM.
"""

import argparse
import asyncio
import contextlib
import functools
import json
import signal
import ssl
import subprocess
import tempfile
from pathlib import Path

LOOPBACK = "127.0.0.1"
CHUNK = 256 * 1024


def make_certificate(folder: Path, name: str, *options: str) -> None:
    openssl = subprocess.run(
        ["openssl", "req", "-x509", "-config", "/dev/null", "-nodes", "-days", "2"]
        + ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN=throwaway {name}"]
        + ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-addext", "subjectKeyIdentifier=hash"]
        + list(options),
        cwd=folder,
        check=False,
        capture_output=True,
        text=True,
    )
    if openssl.returncode:
        raise SystemExit(f"openssl cannot make the {name} certificate: {openssl.stderr}")


def make_context(folder: Path, host: str = "localhost") -> ssl.SSLContext:
    """Leaves only the authority's certificate, `ca.pem`, in `folder`."""
    make_certificate(
        folder,
        "ca",
        *("-addext", "basicConstraints=critical,CA:TRUE"),
        *("-addext", "keyUsage=critical,keyCertSign"),
    )
    make_certificate(
        folder,
        "server",
        *("-CA", "ca.pem", "-CAkey", "ca.key"),
        *("-addext", "authorityKeyIdentifier=keyid"),
        *("-addext", f"subjectAltName=IP:{LOOPBACK},DNS:{host}"),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    for name in ("ca.key", "server.key", "server.pem"):
        (folder / name).unlink()
    return context


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Passes on the bytes and then the end of the stream, however it came."""
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(CHUNK):
            writer.write(chunk)
            await writer.drain()


async def forward(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer):
        plain_reader, plain_writer = await asyncio.open_connection(LOOPBACK, port, limit=CHUNK)
        await asyncio.gather(copy(reader, plain_writer), copy(plain_reader, writer))


async def serve_until_stopped(server: asyncio.Server, announcement: object) -> None:
    """Prints `announcement` as a line of JSON, and waits for SIGINT or SIGTERM."""
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    print(json.dumps(announcement), flush=True)
    await stopped.wait()
    server.close()


async def serve(folder: Path, port: int, target_port: int) -> None:
    handler = functools.partial(forward, target_port)
    context = make_context(folder)
    server = await asyncio.start_server(handler, LOOPBACK, port, ssl=context, limit=CHUNK)
    ready = {"port": server.sockets[0].getsockname()[1], "ca_file": str(folder / "ca.pem")}
    await serve_until_stopped(server, ready)


def port_number(text: str) -> int:
    port = int(text)
    if not 0 <= port <= 65535:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 65535")
    return port


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target_port", type=port_number, help=f"the plain port on {LOOPBACK}")
    parser.add_argument("--port", type=port_number, default=0, help="default: a free one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tls-terminator-") as folder:
        asyncio.run(serve(Path(folder), arguments.port, arguments.target_port))


if __name__ == "__main__":
    main()

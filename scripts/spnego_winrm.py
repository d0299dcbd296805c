"""A small WinRM server on loopback whose NTLM is pyspnego's, to judge our client by.

    python3 scripts/spnego_winrm.py ACCOUNT PASSWORD [--tls PEM] [--bind-to PEM]

It prints its port and serves until it is killed. Over HTTP it takes only sealed messages, and over
HTTPS it demands channel binding. It runs nothing: a command's output is its own input, its error
output is its command line, and its exit code is 7.
"""

import argparse
import base64
import os
import re
import ssl
import struct
import tempfile
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

import spnego
from cryptography import x509
from spnego._ntlm_raw.crypto import ntowfv1
from spnego.channel_bindings import GssChannelBindings
from spnego.exceptions import SpnegoError

SHELL = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell"
SOAP = "application/soap+xml;charset=UTF-8"
PROTOCOL = "application/HTTP-SPNEGO-session-encrypted"
SEALED = f'multipart/encrypted;protocol="{PROTOCOL}";boundary="Encrypted Boundary"'
SEALED_END = b"--Encrypted Boundary--\r\n"
OUTPUT_PER_REPLY = 60_000


def sealed_start(length: int) -> bytes:
    return (
        f"--Encrypted Boundary\r\n\tContent-Type: {PROTOCOL}\r\n"
        f"\tOriginalContent: type={SOAP};Length={length}\r\n"
        "--Encrypted Boundary\r\n\tContent-Type: application/octet-stream\r\n"
    ).encode() + struct.pack("<I", 16)


@dataclass
class Command:
    line: str
    unread: bytearray = field(default_factory=bytearray)
    input_ended: threading.Event = field(default_factory=threading.Event)

    def receive(self) -> str:
        if not self.input_ended.wait(timeout=1):
            return ""
        piece = bytes(self.unread[:OUTPUT_PER_REPLY])
        del self.unread[:OUTPUT_PER_REPLY]
        if piece:
            return stream("stdout", piece)
        return stream("stderr", self.line.encode()) + (
            f'<rsp:CommandState State="{SHELL}/CommandState/Done">'
            "<rsp:ExitCode>7</rsp:ExitCode></rsp:CommandState>"
        )


def stream(name: str, data: bytes) -> str:
    return f'<rsp:Stream Name="{name}">{base64.b64encode(data).decode()}</rsp:Stream>'


class Server(ThreadingHTTPServer):
    def __init__(self, bindings: GssChannelBindings | None) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.bindings = bindings
        self.commands: dict[str, Command] = {}

    def answer(self, envelope: bytes) -> bytes:
        request = ElementTree.fromstring(envelope)
        shell = request.findtext(".//{*}Selector", "")
        body = ""
        match request.findtext(".//{*}Action", "").rpartition("/")[2]:
            case "Create":
                body = f"<rsp:Shell><rsp:ShellId>{uuid.uuid4()}</rsp:ShellId></rsp:Shell>"
            case "Command":
                self.commands[shell] = Command(request.findtext(".//{*}Command", ""))
                body = "<rsp:CommandResponse><rsp:CommandId>1</rsp:CommandId></rsp:CommandResponse>"
            case "Send":
                for piece in request.iterfind(".//{*}Stream"):
                    self.commands[shell].unread += base64.b64decode(piece.text or "")
                    if piece.get("End") == "true":
                        self.commands[shell].input_ended.set()
            case "Receive":
                output = self.commands[shell].receive()
                body = f"<rsp:ReceiveResponse>{output}</rsp:ReceiveResponse>"
        return (
            f'<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:rsp="{SHELL}">'
            f"<s:Header/><s:Body>{body}</s:Body></s:Envelope>"
        ).encode()


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def setup(self) -> None:
        super().setup()
        self.ntlm = spnego.server(
            protocol="ntlm",
            channel_bindings=self.server.bindings,
            options=spnego.NegotiateOptions.use_ntlm,
        )

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.ntlm.complete and not self.log_in():
            return
        if not body:
            self.reply(200, {})
        elif self.server.bindings:
            self.reply(200, {"Content-Type": SOAP}, self.server.answer(body))
        else:
            self.reply(
                200, {"Content-Type": SEALED}, self.seal(self.server.answer(self.unseal(body)))
            )

    def log_in(self) -> bool:
        token = self.headers.get("Authorization", "").removeprefix("Negotiate ")
        try:
            challenge = self.ntlm.step(base64.b64decode(token))
        except SpnegoError:
            self.reply(401, {"WWW-Authenticate": "Negotiate, Kerberos", "Connection": "close"})
            return False
        if challenge:
            self.reply(
                401, {"WWW-Authenticate": f"Negotiate {base64.b64encode(challenge).decode()}"}
            )
        return self.ntlm.complete

    def unseal(self, body: bytes) -> bytes:
        length = int(re.findall(rb"Length=(\d+)", body)[0])
        data = body.removeprefix(sealed_start(length)).removesuffix(SEALED_END)
        if self.headers["Content-Type"] != SEALED or len(data) != 16 + length:
            raise ValueError("the message is not framed as WinRM frames it")
        return self.ntlm.unwrap_winrm(data[:16], data[16:])

    def seal(self, envelope: bytes) -> bytes:
        sealed = self.ntlm.wrap_winrm(envelope)
        return sealed_start(len(envelope)) + sealed.header + sealed.data + SEALED_END

    def reply(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Keeps the output of tests quiet."""


def end_point(pem: Path) -> GssChannelBindings:
    certificate = x509.load_pem_x509_certificate(pem.read_bytes())
    algorithm = certificate.signature_hash_algorithm
    if algorithm is None:
        raise SystemExit(f"the signature of {pem} names no hash")
    hashed = certificate.fingerprint(algorithm)
    return GssChannelBindings(application_data=b"tls-server-end-point:" + hashed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("account")
    parser.add_argument("password")
    parser.add_argument("--tls", type=Path, help="the certificate and its key")
    parser.add_argument("--bind-to", type=Path, help="expect logins bound to another certificate")
    options = parser.parse_args()

    server = Server(end_point(options.bind_to or options.tls) if options.tls else None)
    if options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # Windows has no TLS 1.3 before Server 2022.
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.load_cert_chain(options.tls)
        server.socket = context.wrap_socket(server.socket, server_side=True)

    # The form with hashes, since the one with passwords cannot hold a colon.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as accounts:
        nt_hash = ntowfv1(options.password).hex()
        print(f"{options.account}:0:{'0' * 32}:{nt_hash}:[U]:0", file=accounts, flush=True)
        os.environ["NTLM_USER_FILE"] = accounts.name
        print(server.server_port, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()

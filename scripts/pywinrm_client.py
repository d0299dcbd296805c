"""Runs commands on the emulator's WinRM server with pywinrm, for the tests of that server.

    python3 scripts/pywinrm_client.py < JOBS

It reads a JSON list of jobs (see `Job`) and prints a JSON list with the outcome of each.
"""

import base64
import contextlib
import hashlib
import http.client
import json
import ssl
import sys
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

import spnego
from spnego.channel_bindings import GssChannelBindings
from winrm.exceptions import InvalidCredentialsError, WinRMError, WinRMOperationTimeoutError
from winrm.protocol import Protocol

SEND_BYTES = 100_000
MIC_OFFSET = 72


@dataclass
class Job:
    url: str
    auth: Literal["basic", "ntlm"]
    user: str
    password: str
    line: str
    encryption: Literal["auto", "always", "never"] = "auto"
    # A script to run in place of the line.
    powershell: str | None = None
    stdin: str = ""
    code_page: int = 437
    # With this, the job only logs in, with NTLM over HTTPS.
    login_flaw: Literal["none", "no binding", "wrong binding", "wrong mic"] | None = None


class MeasuringProtocol(Protocol):
    largest_reply = 0

    def send_message(self, message: str) -> bytes:
        reply = super().send_message(message)
        self.largest_reply = max(self.largest_reply, len(reply))
        return reply


def run(job: Job) -> dict[str, object]:
    winrm = MeasuringProtocol(
        job.url,
        transport=job.auth,
        username=job.user,
        password=job.password,
        message_encryption=job.encryption,
        server_cert_validation="ignore",
        proxy=None,
        operation_timeout_sec=20,
    )
    line = job.line
    if job.powershell is not None:
        encoded = base64.b64encode(job.powershell.encode("utf-16-le")).decode()
        line = f"powershell.exe -NoProfile -InputFormat None -EncodedCommand {encoded}"
    try:
        shell = winrm.open_shell(codepage=job.code_page)
    except InvalidCredentialsError:
        return {"status": 401}
    command = winrm.run_command(shell, line)
    for start in range(0, len(job.stdin), SEND_BYTES):
        end = start + SEND_BYTES
        winrm.send_command_input(shell, command, job.stdin[start:end], end=end >= len(job.stdin))

    winrm.operation_timeout_sec = 1
    stdout, stderr, exit_code, done, timed_out_polls = b"", b"", -1, False, 0
    while not done:
        try:
            out, err, exit_code, done = winrm.get_command_output_raw(shell, command)
        except WinRMOperationTimeoutError:
            timed_out_polls += 1
        except WinRMError as fault:
            return {"fault": str(fault)}
        else:
            stdout, stderr = stdout + out, stderr + err
    winrm.cleanup_command(shell, command)
    winrm.close_shell(shell)
    return {
        "stdout": stdout.decode(),
        "stderr": stderr.decode(),
        "exit_code": exit_code,
        "timed_out_polls": timed_out_polls,
        "largest_reply": winrm.largest_reply,
    }


def post_token(connection: http.client.HTTPSConnection, token: bytes) -> http.client.HTTPResponse:
    authorization = f"Negotiate {base64.b64encode(token).decode()}"
    connection.request("POST", "/wsman", b"", {"Authorization": authorization})
    response = connection.getresponse()
    response.read()
    return response


def log_in(job: Job) -> dict[str, object]:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = False
    tls.verify_mode = ssl.CERT_NONE
    connection = http.client.HTTPSConnection(urlsplit(job.url).netloc, context=tls, timeout=30)
    with contextlib.closing(connection):
        connection.connect()
        certificate = connection.sock.getpeercert(binary_form=True) or b""
        if job.login_flaw == "wrong binding":
            certificate = b"another certificate"
        end_point = b"tls-server-end-point:" + hashlib.sha256(certificate).digest()
        binding = GssChannelBindings(application_data=end_point)
        client = spnego.client(
            job.user,
            job.password,
            protocol="ntlm",
            channel_bindings=None if job.login_flaw == "no binding" else binding,
            options=spnego.NegotiateOptions.use_ntlm,
        )
        challenge = post_token(connection, client.step() or b"").headers["WWW-Authenticate"]
        answer = bytearray(client.step(base64.b64decode(challenge.split()[1])) or b"")
        if job.login_flaw == "wrong mic":
            answer[MIC_OFFSET] ^= 1
        return {"status": post_token(connection, bytes(answer)).status}


def main() -> None:
    jobs = [Job(**fields) for fields in json.load(sys.stdin)]
    json.dump([log_in(job) if job.login_flaw else run(job) for job in jobs], sys.stdout)


if __name__ == "__main__":
    main()

"""A key and a certificate for the servers that speak TLS."""

import subprocess
from functools import cache


@cache
def key_and_certificate() -> str:
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=b"]
    command += ["-keyout", "-", "-days", "1"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout

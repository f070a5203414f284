"""Certificates for a server under test."""

import secrets
import subprocess
from pathlib import Path

NEW = ("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc")


def issue(folder: Path, *names: str) -> None:
    """Writes a new authority, ca.crt, and api.crt and api.key for names such as `IP:127.0.0.1`."""
    authority = ["-subj", f"/CN={secrets.token_hex(4)}", "-keyout", "ca.key", "-out", "ca.crt"]
    server = ["-subj", "/CN=server", "-keyout", "api.key", "-out", "api.crt"]
    server += ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    server += ["-addext", f"subjectAltName={','.join(names)}"]
    folder.mkdir(exist_ok=True)
    for arguments in (authority, server):
        subprocess.run(["openssl", *NEW, *arguments], cwd=folder, check=True, capture_output=True)

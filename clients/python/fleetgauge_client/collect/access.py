"""The password and the certificate authority for a system that a collector polls."""

from __future__ import annotations

import argparse
import codecs
import os
import ssl
from dataclasses import dataclass
from pathlib import Path

import httpx

from fleetgauge_client.collect.notices import CollectorError

PASSWORD_VARIABLE = "FLEETGAUGE_SOURCE_PASSWORD"


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reaching the system that is polled")
    group.add_argument(
        "--source-user", type=_user, metavar="USER", help=f"for basic auth, with the password in {PASSWORD_VARIABLE}"
    )
    group.add_argument("--source-password-file", type=Path, metavar="FILE", help="or with the password in this file")
    group.add_argument("--source-ca-file", type=Path, metavar="FILE", help="trust these authorities (PEM) for HTTPS")


def _user(text: str) -> str:
    if not text or ":" in text:
        raise argparse.ArgumentTypeError(f"give a name without a colon: the password goes in {PASSWORD_VARIABLE}")
    return text


@dataclass(frozen=True)
class Access:
    """The files are read at each use, so that they can be replaced while the collector runs."""

    user: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> Access:
        """Raises at the start what would fail every poll."""
        access = cls(arguments.source_user, arguments.source_password_file, arguments.source_ca_file)
        if access.password_file and not access.user:
            raise CollectorError("--source-password-file needs --source-user")
        access.auth()
        access.trust()
        return access

    def auth(self) -> httpx.BasicAuth | None:
        return httpx.BasicAuth(os.fsencode(self.user), self._password()) if self.user else None

    def trust(self) -> ssl.SSLContext | bool:
        """httpx's `verify`."""
        if not self.ca_file:
            return True
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise CollectorError(f"cannot read PEM certificates from --source-ca-file: {error.strerror}") from None

    def _password(self) -> bytes:
        if not self.password_file:
            if not (text := os.environ.get(PASSWORD_VARIABLE)):
                raise CollectorError(
                    f"--source-user needs a password, in {PASSWORD_VARIABLE} or --source-password-file"
                )
            return os.fsencode(text)
        try:
            lines = self.password_file.read_bytes().removeprefix(codecs.BOM_UTF8).strip(b"\r\n").splitlines()
        except OSError as error:
            # Without the path, which may be the password itself, given by mistake.
            raise CollectorError(f"cannot read --source-password-file: {error.strerror}") from None
        if len(lines) != 1:
            raise CollectorError("--source-password-file must hold one line, the password")
        return lines[0]

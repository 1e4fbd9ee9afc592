"""The real cargo binstall, against a release on loopback. It takes minutes to build, so CI leaves this out."""

import ssl
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import releases
from sandbox import REPOSITORY, SandboxCase, from_runner, put
from test_packages import VERSION


class QuietRequest(SimpleHTTPRequestHandler):
    def handle(self) -> None:
        # binstall learns that an archive exists by asking for it and hanging up.
        with suppress(ssl.SSLEOFError, ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


class Binstall(SandboxCase):
    def serve(self, folder: Path, certificate: Path) -> str:
        """Write a certificate, since binstall speaks only HTTPS, and return the server's address."""
        key = self.box.root / "key.pem"
        self.box.run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=release"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
            *("-keyout", key, "-out", certificate),
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietRequest, directory=folder))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"https://127.0.0.1:{server.server_port}"

    def write_crate(self, repository: str) -> Path:
        """Return a manifest with the line that the release workflow adds."""
        manifest = (REPOSITORY / "Cargo.toml").read_text()
        manifest = manifest.replace("[package]\n", f'[package]\nrepository = "{repository}"\n')
        put(self.box.root / "crate/src/main.rs", "")
        return put(self.box.root / "crate/Cargo.toml", manifest)

    def test_it_installs_the_binary_of_each_target(self) -> None:
        built = releases.gather_binaries(self.box)
        site, certificate = self.box.root / "site", self.box.root / "certificate.pem"
        releases.write_archives(self.box, built, site / f"repository/releases/download/v{VERSION}")
        manifest = self.write_crate(f"{self.serve(site, certificate)}/repository")
        for target in [*releases.TARGETS, *releases.GLIBC_TARGETS]:
            with self.subTest(target=target):
                folder = self.box.root / "installed" / target
                self.box.run(
                    *(from_runner("LIVE_BINSTALL"), "claude-backup", "--manifest-path", manifest),
                    *("--targets", target, "--install-path", folder, "--root-certificates", certificate),
                    *("--strategies", "crate-meta-data", "--no-confirm", "--disable-telemetry"),
                )
                expected = releases.built_file(built, target.replace("-gnu", "-musl"))
                self.box.run("cmp", folder / expected.name, expected)
        installed = self.box.root / "installed" / releases.OWN_TARGET / "claude-backup"
        self.assertEqual(self.box.run(installed, "--version"), f"claude-backup {VERSION}\n")

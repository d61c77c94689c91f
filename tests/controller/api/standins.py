"""Loopback stand-ins for what lies between a kubeconfig and a cluster. They note who came, and serve no API."""

import base64
import datetime
import ipaddress
import json
import select
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.client import parse_headers
from urllib.parse import parse_qsl, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

NAME = "api.test"
"""A name that only the proxies here can reach."""


def b64(data):
    return base64.b64encode(data if isinstance(data, bytes) else data.encode()).decode()


def jwt(subject, lasts):
    claims = json.dumps({"sub": subject, "exp": int(time.time() + lasts)}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


class Certificate:
    def __init__(self, name, issuer=None, *, authority=False, hosts=(), days=1):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        now, signer = datetime.datetime.now(datetime.UTC), issuer or self
        start, end = now - datetime.timedelta(days=9), now + datetime.timedelta(days=days)
        builder = x509.CertificateBuilder(
            signer.subject, self.subject, self.private.public_key(), x509.random_serial_number(), start, end
        ).add_extension(x509.BasicConstraints(authority, None), critical=True)
        if hosts:
            names = [
                x509.IPAddress(ipaddress.ip_address(h)) if h[0].isdigit() else x509.DNSName(h) for h in hosts
            ]
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        self.pem = builder.sign(signer.private, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        self.key = self.private.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )


class Pki:
    def __init__(self, folder):
        self.folder = folder
        self.root = Certificate("root", authority=True)
        self.middle = Certificate("middle", self.root, authority=True)
        self.stranger = Certificate("stranger", authority=True)
        self.hosts = ("127.0.0.1", "localhost", NAME)
        self.leaf = Certificate("server", self.middle, hosts=self.hosts)
        self.alice, self.bob = Certificate("alice", self.root), Certificate("bob", self.middle)

    def serving(self, leaf=None, chain=None):
        leaf = leaf or self.leaf
        file = self.folder / "serving.pem"
        file.write_bytes(leaf.pem + (self.middle.pem if chain is None else chain) + leaf.key)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(file)
        tls.load_verify_locations(cadata=self.root.pem.decode())
        tls.verify_mode = ssl.CERT_OPTIONAL
        tls.sni_callback = lambda connection, name, _: setattr(connection, "sni", name)
        return tls


@dataclass
class Asked:
    method: str
    target: str
    headers: object
    body: bytes


def read_request(file):
    if len(line := file.readline().decode().split()) != 3:
        return None
    headers = parse_headers(file)
    return Asked(line[0], line[1], headers, file.read(int(headers.get("Content-Length", 0))))


def reply(body=b"", status="200 OK", *headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = [f"HTTP/1.1 {status}", "Content-Type: application/json", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


class StandIn(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, seen, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.seen, self.tls, self.port = seen, tls, self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, _):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            suppress(OSError),
            self.tls.wrap_socket(request, server_side=True) if self.tls else request as peer,
        ):
            self.talk(peer)


class Server(StandIn):
    """Notes the identity in each request. `answer` gives the reply's bytes; in a tuple, they end the connection."""

    def __init__(self, seen, tls=None, answer=None):
        self.answer = answer or (lambda _: reply({"kind": "ConfigMap", "apiVersion": "v1"}))
        super().__init__(seen, tls)

    def talk(self, peer):
        with peer.makefile("rb") as file:
            while asked := read_request(file):
                shown = self.tls and peer.getpeercert()
                telling = ("authorization", "proxy-authorization", "impersonate-", "host")
                headers = [
                    (k.lower(), v.strip()) for k, v in asked.headers.items() if k.lower().startswith(telling)
                ]
                self.seen.append(
                    {
                        "port": self.port,
                        "path": urlsplit(asked.target).path,
                        "certificate": shown["subject"][0][0][1] if shown else None,
                        "sni": getattr(peer, "sni", None),
                        "headers": sorted(headers, key=lambda each: each[0]),
                    }
                )
                answer = self.answer(asked)
                peer.sendall(answer[0] if isinstance(answer, tuple) else answer)
                if isinstance(answer, tuple):
                    if self.tls:
                        peer.unwrap()
                    return


class Issuer(Server):
    """An OIDC issuer that takes one refresh token, and the client's secret either in a header or in the form."""

    def __init__(self, seen, tls, in_form=False):
        self.in_form, self.token = in_form, jwt("refreshed", 3600)
        super().__init__(seen, tls, self.issue)

    def issue(self, asked):
        if asked.target == "/.well-known/openid-configuration":
            return reply({"token_endpoint": f"{self.url}/token"})
        form = dict(parse_qsl(asked.body.decode()))
        self.seen.append({"form": form})
        if form.get("refresh_token") != "first" or self.in_form != ("client_id" in form):
            return reply({"error": "invalid_grant"}, "400 Bad Request")
        return reply({"access_token": "a", "id_token": self.token, "refresh_token": "second"})


class Proxy(StandIn):
    """Speaks HTTP and SOCKS5. Whatever host is asked for, it connects to that port on loopback."""

    def talk(self, peer):
        if not self.tls and peer.recv(1, socket.MSG_PEEK) == b"\x05":
            return self.socks(peer)
        with peer.makefile("rb") as file:
            asked = read_request(file)
        if not asked:
            return None
        login = asked.headers["Proxy-Authorization"]
        through = asked.target.partition("?")[0]
        self.seen.append(
            {"proxy": self.port, "to": through, "login": login, "token": asked.headers["Authorization"]}
        )
        if login == f"Basic {b64('me:wrong')}":
            return peer.sendall(reply(b"", "407 Proxy Authentication Required"))
        if asked.method != "CONNECT":
            return peer.sendall(
                reply({"kind": "ConfigMap", "apiVersion": "v1"}, "200 OK", "Connection: close")
            )
        return self.relay(peer, int(asked.target.rpartition(":")[2]), b"HTTP/1.1 200 Connected\r\n\r\n")

    def socks(self, peer):
        def take(count):
            return peer.recv(count, socket.MSG_WAITALL) if count else b""

        login = None
        if 2 in take(take(2)[1]):
            peer.sendall(b"\x05\x02")
            login = take(take(2)[1]), take(take(1)[0])
            peer.sendall(b"\x01\x01" if login[1] == b"wrong" else b"\x01\x00")
            if login[1] == b"wrong":
                return self.seen.append({"socks": self.port, "login": login})
        else:
            peer.sendall(b"\x05\x00")
        host = take({1: 4, 4: 16}.get(take(4)[3]) or take(1)[0])
        port = int.from_bytes(take(2))
        self.seen.append({"socks": self.port, "to": (host, port), "login": login})
        return self.relay(peer, port, b"\x05\x00\x00\x01" + bytes(6))

    def relay(self, peer, port, greeting):
        with socket.create_connection(("127.0.0.1", port)) as server:
            peer.sendall(greeting)
            other = {peer: server, server: peer}
            while True:
                for side in select.select(list(other), [], [])[0]:
                    if not (data := side.recv(1 << 16)):
                        return
                    other[side].sendall(data)

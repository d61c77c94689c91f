"""Paths with slashes."""

import posixpath

from .registry import Functions

FUNCTIONS = Functions()
named = FUNCTIONS.named


@named("base", "osBase")
def base(path: str) -> str:
    return posixpath.basename(path.rstrip("/")) or ("/" if path else ".")


@named("clean", "osClean")
def clean(path: str) -> str:
    return posixpath.normpath(path).replace("//", "/")


@named("dir", "osDir")
def directory(path: str) -> str:
    return clean(posixpath.dirname(path))


@named("ext", "osExt")
def extension(path: str) -> str:
    _, dot, suffix = posixpath.basename(path).rpartition(".")
    return dot and dot + suffix


@named("isAbs", "osIsAbs")
def is_absolute(path: str) -> bool:
    return path.startswith("/")

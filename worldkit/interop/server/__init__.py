"""The REST server behind `worldkit serve`."""

from worldkit.interop.server.app import create_app

__all__ = ["create_app"]

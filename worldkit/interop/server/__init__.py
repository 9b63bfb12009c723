"""The REST server behind `worldkit serve`."""

from .app import create_app

__all__ = ["create_app"]

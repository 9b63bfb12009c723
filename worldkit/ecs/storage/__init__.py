"""Where entities and components are kept."""

from worldkit.ecs.storage.backend import Storage
from worldkit.ecs.storage.local import LocalStorage

__all__ = ["LocalStorage", "Storage"]

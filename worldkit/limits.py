"""The largest world that worldkit accepts. Anything larger is refused before it is allocated."""

MAX_PLAYERS = 20_000_000
MAX_ARENAS = 100_000
MAX_META_AGENTS = 60
MAX_NAME_LENGTH = 200
MAX_SERIES_LENGTH = 10_000_000
MAX_RECORD_BYTES = 8 * 2**30

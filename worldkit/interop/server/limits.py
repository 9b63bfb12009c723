"""What the server accepts. Anybody who can reach it may make a world, so these are small."""

MAX_WORLDS = 100
MAX_BODY_BYTES = 2**20
MAX_ROUNDS_PER_REQUEST = 10_000
MAX_PAGE_ROWS = 10_000
MIN_KEY_LENGTH = 32

# For each world. Removed arenas and players still count, since the record keeps their past.
MAX_ARENAS = 100
MAX_PLAYERS = 10_000
MAX_ENTRIES = 1_000
# In the stages of one round, counting every repeat, and in a targeted stage every neighbour.
# Each update of `rules.imitation` counts as one.
MAX_DECISIONS = 200_000
MAX_RECORD_BYTES = 256 * 2**20
# The bodies of all the requests that have changed it. This bounds its messages, among other things.
MAX_SENT_BYTES = 8 * 2**20

"""How much is kept, and for how long."""

from openguardrails.contract.limits import DAY, KB, MB

# One copy
COPY_BYTES = 1024 * MB
COPY_FILES = 100_000
COPY_SECONDS = 20.0  # to make it
SEARCHED_FOLDERS = 2000  # in a deleted tree, for the empty ones
FREE_SPACE_SHARE = 1 / 2  # the most that it takes of what is free on the disk
# So little is always copied. That is about as quick as linking, and no later edit can reach it.
SMALL_BYTES = 256 * KB
SMALL_FILES = 16

# All copies
STORE_BYTES = 4096 * MB
STORE_COPIES = 10_000
BLOCK_BYTES = 4 * KB  # each file counts as at least this
KEPT_SECONDS = 14 * DAY
PROMISED_SECONDS = DAY  # a younger copy makes no room for another, unless it is a version in between

LINK_SECONDS = 60  # by then a delete has happened, or is taken to have failed
WAIT_SECONDS = 2.0  # for another process
ACTION_CHARS = 1500
LISTED_PATHS = 5

"""The limits of size, depth and time that a user can meet."""

KB, MB = 1 << 10, 1 << 20
HOUR, DAY = 3600, 86400

# Past these, an action is refused.
COMMAND_CHARS = 8 * MB
ARGUMENT_DEPTH = 64
NESTING_DEPTH = 40
SHELL_TOKENS = 200_000
ANALYSIS_STEPS = 100_000
EXPANDED_CHARS = 32 * MB
PYTHON_CHARS = 2 * MB
TEXT_CHARS = 64 * MB

# Past these, what wasn't looked at needs approval.
SCRIPT_BYTES = 2 * MB
SCRIPT_FILES = 200
GLOB_ENTRIES = 50_000
SEARCHED_FILES = 200
FEW_FILES = 5  # more than these are a batch, which a copy alone doesn't excuse
LOST_ENTRIES = 100_000  # among what git doesn't have
HASHED_BYTES = 1024 * MB  # of Git LFS files, to see whether they have changed
COMPARED_FILES = 500  # changed files whose content is looked for in branches and the stash
PRECAUTION_ENTRIES = 2_000  # looked through when an action's paths can't be told
PRECAUTION_BYTES = 16 * MB  # of the smallest among them are copied
GIT_STEPS = 64
GIT_COMMITS = 300  # searched for a squash or a rebase of a branch
GIT_SECONDS = 5.0  # for all the questions to one repository

# How much of a project's own code is read, and of its folders looked through
# One share of the allowance, for a whole action.
MODULE_FILES = 60
MODULE_CHARS = 256 * KB
MODULE_STEPS = 8_000
WALKED_ENTRIES = 200_000
MERGED_MEMBERS = 2_000

# What a session remembers
TYPED_WORDS = 30_000  # different ones; the one that has gone unused longest makes room
MESSAGE_CHARS = 64 * KB  # the middle of a longer message is a paste, and is kept like a trusted result
QUESTION_SECONDS = 7 * DAY
REQUEST_SECONDS = 7 * DAY  # counted back from the user's latest message
ORDER_SECONDS = 7 * DAY
# The agent may still be acting on what it read within both of these.
RECENT_TURNS = 3
RECENT_SECONDS = DAY
UNHEARD_ORDER_SECONDS = HOUR  # how long an order counts where we see no conversation begin or end
WORK_SECONDS = DAY  # a file that changed longer ago isn't taken for the session's own work
MADE_FILES = 2_000
MADE_FOLDERS = 100
MADE_PER_FOLDER = 200  # the files of a larger new folder are known by when it was filled
WATCHED_FOLDERS = 8  # in which a program's outputs are looked for
WATCHED_ENTRIES = 500  # in each
BASE_FILES = 20  # that one action may change, and whose content is noted beforehand
BASE_BYTES = 256 * KB

# What is kept for a second opinion
DIALOGUE_MESSAGES = 12
DIALOGUE_MESSAGE_CHARS = 4 * KB
DIALOGUE_CALLS = 20
DIALOGUE_SECONDS = 7 * DAY

# The MCP proxy
MCP_MESSAGE_BYTES = 64 * MB
MCP_LIST_PAGES = 1000
MCP_OPEN_CALLS = 1000  # of each kind: tasks that run, and calls that the client is to send again
MCP_IDLE_SECONDS = 8 * HOUR  # after so long with no call, a client starts afresh

# Detectors
DETECTOR_TIMEOUT_MS = 2000
DETECTOR_CALLS_IN_FLIGHT = 32

# State
REMEMBERED_EVENTS = 20_000
CORRELATION_SECONDS = HOUR
SESSION_SECONDS = 400 * DAY
CONTENT_SECONDS = 30 * DAY
CONTENT_BYTES_PER_TRUST = 8 * MB
HOLD_SECONDS = 30 * DAY
GRANT_SECONDS = 2 * DAY
WAIVERS = 20  # an action with more findings than this can't be allowed in one command
RESPELT_CHARS = 64 * KB  # a grant covers a longer command only as it was typed
SESSION_SOURCES = 8
SESSION_DOWNLOADS = 500
SHELL_NAMES = 200
SHELL_VALUE_CHARS = 4 * KB
SHELL_FUNCTION_CHARS = 16 * KB
SESSIONS_IN_MEMORY = 256
INDEXES_IN_MEMORY = 16
ACTIONS_WITH_LOSSES = 8
INDEXED_WORDS = 1_000_000
STRUCTURED_CHARS = 256 * KB
STORE_BYTES = 256 * MB
MEMORY_STORE_BYTES = 64 * MB
STORE_SHELF_MINIMUM_SHARE = 1 / 16
STORE_PINNED_KIND_SHARE = 1 / 16
STORE_LOG_BYTES = 8 * MB
STORE_WAIT_SECONDS = 2.0
RESIDENT_IDLE_SECONDS = HOUR // 2

# Announcements
NOTIFY_SECONDS = 10
NOTIFY_PAUSES = (1, 5)  # before the second try and the third

# Audit trail
AUDIT_VALUE_CHARS = 4 * KB
AUDIT_RECORD_CHARS = 32 * KB
AUDIT_FILE_BYTES = 32 * MB
AUDIT_FILES = 8
AUDIT_WAIT_SECONDS = 2.0

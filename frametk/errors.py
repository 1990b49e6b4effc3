"""The one exception that commands show without a traceback."""

KILLED_WORKER = "A worker process was killed, most likely for lack of memory. Try a lower --nj."


class UserError(Exception):
    """A problem that the user can fix. The message says where it is and what to do."""

"""The one exception that commands show without a traceback."""


class UserError(Exception):
    """A problem that the user can fix. The message says where it is and what to do."""

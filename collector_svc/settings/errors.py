"""The one exception that is shown to a person."""


class UserError(Exception):
    """A fault in what the user gave us. Its text is the whole report: no span data, no secrets."""

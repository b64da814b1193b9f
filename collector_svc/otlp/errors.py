"""The ways in which a request can be wrong."""


class BadRequest(Exception):
    """A request that no retry can mend. The text holds none of its data."""


class BadJson(BadRequest):
    def __init__(self, lines_before: int) -> None:
        super().__init__("not valid JSON")
        self.lines_before = lines_before


class TooLarge(BadRequest):
    pass

"""An error that the API returns to its caller."""


class Refusal(Exception):
    """Becomes `{"error": message}`. The message names the cause and the mend."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

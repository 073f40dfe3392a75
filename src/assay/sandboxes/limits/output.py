"""Limits how much of a job's output is kept, and how much it may write."""

MAX_OUTPUT_BYTES = 32 << 20
MAX_FLOOD_BYTES = 1 << 30


class OutputBuffer:
    """Collects one output stream. Past the limit, it keeps only the start and the end."""

    def __init__(self) -> None:
        self._start = bytearray()
        self._end = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        half = MAX_OUTPUT_BYTES // 2
        (self._start if len(self._start) < half else self._end).extend(data)
        excess = max(0, len(self._end) - half)
        del self._end[:excess]
        self._dropped += excess

    @property
    def floods(self) -> bool:
        """True once the job has written so much that it must be stopped."""
        return len(self._start) + self._dropped + len(self._end) > MAX_FLOOD_BYTES

    def __bytes__(self) -> bytes:
        gap = b"\n[%d bytes left out]\n" % self._dropped if self._dropped else b""
        return bytes(self._start + gap + self._end)

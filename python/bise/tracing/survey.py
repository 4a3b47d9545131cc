"""Learns from one call of a function where its programs run, and the bytes that they must move."""

from bise import watching


class Survey:
    def __init__(self) -> None:
        self.floors: dict[str, list[int | None]] = {}
        self.device: str | None = None
        """`gpu` if any program ran there."""
        self.notes: list[str] = []

    def note(self, call: watching.Call) -> None:
        self.device = "gpu" if self.device == "gpu" else call.device
        if call.is_put_off:  # A whole step moves other bytes than its calls.
            return
        floors = self.floors.setdefault(call.name, [])
        if isinstance(call.reading, str) and None not in floors:
            self.notes.append(f"{call.name} has no floor: {call.reading}")
        floors.append(None if isinstance(call.reading, str) else call.reading.floor_bytes)

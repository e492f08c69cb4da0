"""SIGINT stops the user's code, and never the kernel's own."""

from __future__ import annotations

from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal


class Interrupts:
    """Within `with`, an interrupt waits until the block is over, so no frame is cut in half."""

    def __init__(self) -> None:
        self.allowed = False
        self._main_thread = get_ident()
        self._shields = 0
        self._waiting = False

    def listen(self) -> None:
        """Takes SIGINT back from whatever an earlier cell did with it."""
        self._waiting = False
        signal.signal(signal.SIGINT, self._arrive)

    def _arrive(self, *_: object) -> None:
        self._waiting = self.allowed and self._shields > 0
        if self.allowed and not self._waiting:
            raise KeyboardInterrupt

    def __enter__(self) -> None:
        if get_ident() == self._main_thread:
            self._shields += 1

    def __exit__(self, *_: object) -> None:
        if get_ident() == self._main_thread:
            self._shields -= 1
            if self._waiting:
                self._arrive()


interrupts = Interrupts()

"""Importing late, and safely."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class _StandardLibrary:
    """Within `with`, a project's own `token.py` or `random.py` hides no module that we need."""

    def __init__(self) -> None:
        self._shown: list[list[str]] = []
        self._path = sys.path[1:]

    def __enter__(self) -> None:
        self._shown.append(sys.path)
        sys.path = self._path

    def __exit__(self, *_: object) -> None:
        sys.path = self._shown.pop()


standard_library = _StandardLibrary()


class _Watcher:
    """A finder that lets the others find a module, and adds one step to its loading."""

    def __init__(self, name: str, action: Callable[[ModuleType], object]) -> None:
        self._name, self._action = name, action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Watcher))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_then_act(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:
                    self._action(module)

            spec.loader.exec_module = load_then_act  # type: ignore[method-assign]
        return spec


def after_import(name: str, action: Callable[[ModuleType], object]) -> None:
    """Runs `action` on the module if and when somebody else imports it."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, action))

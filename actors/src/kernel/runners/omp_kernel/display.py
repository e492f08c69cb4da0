"""Values as bundles: a map from MIME type to text, of which omp takes the best."""

from __future__ import annotations

import sys
from _json import encode_basestring

from .channel import channel
from .imports import after_import, standard_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# omp shows less of each. These keep a frame within its limit.
_MOST_TEXT = 1_000_000
_MOST_JSON = 10_000
_MOST_IMAGE_BYTES = 16_000_000

_METHODS = {
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/json": "_repr_json_",
    "text/markdown": "_repr_markdown_",
    "text/html": "_repr_html_",
}


def display(*values: object) -> None:
    """Show each value: an image as an image, a dict, list or tuple as JSON, the rest as text."""
    for value in values:
        if type(value) in (dict, list, tuple):
            _send({"application/json": value})
        elif isinstance(value, str):
            show_text(value)
        else:
            show(value)


def show(value: object) -> None:
    if isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
        _show_figure(value)
    else:
        _send(_bundle(value))


def show_text(text: str) -> None:
    _send({"text/plain": text})


def show_figures(*_: object, **__: object) -> None:
    """Show every open matplotlib figure, and close it."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    for number in pyplot.get_fignums() if pyplot else ():
        _show_figure(sys.modules["matplotlib.pyplot"].figure(number))


def adapt_libraries() -> None:
    after_import("matplotlib.pyplot", lambda pyplot: setattr(pyplot, "show", show_figures))
    after_import("pandas", _widen_tables)


def _widen_tables(pandas: Any) -> None:
    """Without a terminal, pandas hides the columns that do not fit in 80 characters."""
    if hasattr(pandas, "set_option"):
        pandas.set_option("display.width", 200, "display.max_columns", 50)


def _show_figure(figure: Any) -> None:
    from io import BytesIO

    png = BytesIO()
    try:
        figure.savefig(png, format="png", bbox_inches="tight")
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)
    _send({"image/png": png.getvalue()})


def _bundle(value: object) -> dict[str, object]:
    offered = _ask(value, "_repr_mimebundle_", include=None, exclude=None)
    bundle = dict(offered) if isinstance(offered, dict) else {}
    has_own_repr = type(value).__repr__ is not object.__repr__
    for mime, method in _METHODS.items():
        # HTML is the last resort, and slow to make for a table.
        if bundle.get(mime) is None and not (mime == "text/html" and has_own_repr):
            bundle[mime] = _ask(value, method)
    if not isinstance(bundle.get("text/plain"), str) and (has_own_repr or not bundle["text/html"]):
        bundle["text/plain"] = _repr(value)
    return bundle


def _ask(value: object, method: str, **options: object) -> object:
    """What a `_repr_*_` method gives, less its metadata. It is looked up on the type, since some
    objects answer to every name."""
    try:
        answer = getattr(type(value), method)(value, **options)
        return answer[0] if isinstance(answer, tuple) else answer
    except Exception:
        return None


def _repr(value: object) -> str:
    try:
        return repr(value)
    except Exception as error:
        return f"<{type(value).__name__} whose repr raised {type(error).__name__}: {error}>"


def _send(bundle: dict[str, object]) -> None:
    texts = {mime: _as_text(mime, bundle.get(mime)) for mime in (*_METHODS, "text/plain")}
    if channel.is_forked:
        print(texts["text/plain"] or texts["application/json"] or "")
    channel.send("display", bundle={mime: text for mime, text in texts.items() if text is not None})


def _as_text(mime: str, data: object) -> str | None:
    if data is None:
        return None
    if mime == "application/json":
        return _json(data)
    if mime.startswith("image/"):
        return _base64(data) if isinstance(data, (bytes, str)) else None
    if not isinstance(data, str):
        return None
    half, excess = _MOST_TEXT // 2, len(data) - _MOST_TEXT
    return f"{data[:half]}\n[{excess} characters cut]\n{data[-half:]}" if excess > 0 else data


def _base64(image: bytes | str) -> str | None:
    with standard_library:
        from binascii import b2a_base64

    if len(image) > _MOST_IMAGE_BYTES:
        show_text(f"[An image of {len(image) // 10**6} MB is too large to show.]")
        return None
    return "".join((image if isinstance(image, str) else b2a_base64(image).decode()).split())


def _json(value: object) -> str:
    """Indented, and only as much as can be shown: a huge value costs no more than a small one."""
    pieces, length = [], 0
    for piece in _json_pieces(value, ()):
        pieces.append(piece)
        length += len(piece)
        if length > _MOST_JSON:
            break
    return "".join(pieces)


def _json_pieces(value: object, within: tuple[int, ...]) -> Iterator[str]:
    """What JSON cannot hold (NaN, a set, a list inside itself) becomes its `repr`."""
    if isinstance(value, (dict, list, tuple)) and id(value) not in within:
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        indent = "\n" + "  " * len(within)
        yield opening
        for position, item in enumerate(value):
            yield ("," if position else "") + indent + "  "
            if isinstance(value, dict):
                yield _json_string(item) + ": "
            member = value[item] if isinstance(value, dict) else item
            yield from _json_pieces(member, (*within, id(value)))
        yield indent + closing if value else closing
    elif value is None or isinstance(value, bool):
        yield "null" if value is None else str(value).lower()
    elif isinstance(value, int):
        yield int.__repr__(value)
    elif isinstance(value, float) and abs(value) < float("inf"):
        yield float.__repr__(value)
    else:
        yield _json_string(value)


def _json_string(value: object) -> str:
    return encode_basestring((value if isinstance(value, str) else _repr(value))[:_MOST_JSON])

"""Hold request bodies to the types of the vendors' own packages.

Reads a JSON list of {"api", "body"} on stdin and prints a JSON list with the faults of each.
"""

import json
import sys
import types
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin, get_type_hints

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as genai
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import BaseModel, ConfigDict, ValidationError
from typing_extensions import is_typeddict

TYPED_DICTS: dict[str, Any] = {
    "anthropic-messages": MessageCreateParamsStreaming,
    "openai-completions": CompletionCreateParamsStreaming,
    "openai-responses": ResponseCreateParamsStreaming,
}


class GeminiRequest(BaseModel):
    """The package has a type for each field of the body, but none for the whole."""

    model_config = ConfigDict(extra="forbid")

    contents: list[genai.Content]
    systemInstruction: genai.Content | None = None
    tools: list[genai.Tool] | None = None
    generationConfig: genai.GenerationConfig | None = None


@cache
def fields_of(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


# Pydantic checks an Iterable only when it is consumed, so it would pass any list of messages.
def faults(value: Any, kind: Any, where: str) -> list[str]:
    origin, arguments = get_origin(kind), get_args(kind)
    wrong = [f"{where}: {value!r:.60} is not {kind!r:.120}"]
    if kind in (Any, object):
        return []
    if origin in (Required, Annotated):
        return faults(value, arguments[0], where)
    if origin in (Union, types.UnionType):
        return min((faults(value, choice, where) for choice in arguments), key=len)
    if origin is Literal:
        return [] if value in arguments else wrong
    if is_typeddict(kind):
        return object_faults(value, fields_of(kind), where) if isinstance(value, dict) else wrong
    if origin and issubclass(origin, Mapping):
        if not isinstance(value, dict):
            return wrong
        return object_faults(value, dict.fromkeys(value, arguments[1]), where)
    if origin and issubclass(origin, Iterable):
        if not isinstance(value, list):
            return wrong
        found = (faults(item, arguments[0], f"{where}[{at}]") for at, item in enumerate(value))
        return [fault for some in found for fault in some]
    return [] if type(value) is kind or (kind is float and type(value) is int) else wrong


def object_faults(value: dict[str, Any], fields: dict[str, Any], where: str) -> list[str]:
    required = (name for name, kind in fields.items() if get_origin(kind) is Required)
    found = [f"{where}.{name}: missing" for name in required if name not in value]
    for name, field in value.items():
        if name in fields:
            found += faults(field, fields[name], f"{where}.{name}")
        else:
            found.append(f"{where}.{name}: unknown")
    return found


def check(api: str, body: Any) -> list[str]:
    if api in TYPED_DICTS:
        return faults(body, TYPED_DICTS[api], "body")
    try:
        GeminiRequest.model_validate_json(json.dumps(body))
    except (ValidationError, UserWarning) as error:
        return [str(error)]
    return []


if __name__ == "__main__":
    json.dump([check(case["api"], case["body"]) for case in json.load(sys.stdin)], sys.stdout)

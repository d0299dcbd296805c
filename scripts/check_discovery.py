"""Checks recorded requests and answers against a Google discovery document.

    python3 scripts/check_discovery.py compute v1 < exchanges.json

The input is the JSON of `Emulator::requests()`: a list of objects with `method`, `verb`, `path`,
`query`, `body`, `status` and `answer`. Those of other APIs are left out. Each problem is printed,
and the exit status is 1 if there is any, or if no exchange is of this API.

Answers must be in Google's canonical JSON. Requests may use whatever Google's parser also takes:
null, an integer as a string or a number, an enum as a number, and a path's or body's field repeated
as an empty query parameter.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "object": (dict,),
    "string": (str,),
}
TEXT_FORMATS = {
    "byte": r"[A-Za-z0-9+/_-]*={0,2}",
    "google-datetime": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)",
    "google-duration": r"-?\d+(\.\d+)?s",
    "int64": r"-?\d+",
    "uint64": r"\d+",
}


@dataclass(frozen=True)
class Checker:
    """Compares JSON values with the schemas of one discovery document."""

    schemas: dict[str, Json]
    is_request: bool

    def problems(self, value: object, schema: Json, place: str) -> Iterator[str]:
        schema = self.schemas[schema["$ref"]] if "$ref" in schema else schema
        if schema["type"] == "any" or (self.is_request and is_other_spelling(value, schema)):
            return
        if type(value) not in TYPES[schema["type"]]:
            yield f"{place}: {json.dumps(value)} is not of type {schema['type']}"
        elif isinstance(value, dict):
            yield from self.field_problems(value, schema, place)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.problems(item, schema["items"], f"{place}[{index}]")
        elif isinstance(value, str):
            yield from text_problems(value, schema, place)

    def field_problems(self, fields: Json, schema: Json, place: str) -> Iterator[str]:
        for name, value in fields.items():
            field = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
            if field is None:
                yield f"{place}.{name}: no such field"
            else:
                yield from self.problems(value, field, f"{place}.{name}")


def is_other_spelling(value: object, schema: Json) -> bool:
    if type(value) is int:
        return "enum" in schema or schema.get("format") in ("int64", "uint64")
    if isinstance(value, str) and schema["type"] == "integer":
        return re.fullmatch(TEXT_FORMATS["int64"], value) is not None
    return value is None


def text_problems(text: str, schema: Json, place: str) -> Iterator[str]:
    if text not in schema.get("enum", [text]):
        yield f"{place}: {text!r} is not one of {', '.join(schema['enum'])}"
    pattern = TEXT_FORMATS.get(schema.get("format", ""))
    if pattern and not re.fullmatch(pattern, text):
        yield f"{place}: {text!r} is not in the format {schema['format']}"


def methods_of(resource: Json) -> Iterator[Json]:
    yield from resource.get("methods", {}).values()
    for child in resource.get("resources", {}).values():
        yield from methods_of(child)


def find_method(document: Json, exchange: Json) -> Json | None:
    """The method with the exchange's verb and path, whatever the exchange calls it."""
    for method in methods_of(document):
        template = f"/{document['servicePath']}{method.get('flatPath', method['path'])}"
        pattern = "[^/:]+".join(map(re.escape, re.split(r"\{[^}]*\}", template)))
        if method["httpMethod"] == exchange["verb"] and re.fullmatch(pattern, exchange["path"]):
            return method
    return None


def exchange_problems(document: Json, exchange: Json) -> Iterator[str]:
    method = find_method(document, exchange)
    if method is None:
        yield "no method has this verb and path"
        return
    if method["id"].split(".")[-2:] != exchange["method"].split(".")[-2:]:
        yield f"this verb and path belong to {method['id']}"

    parameters = document["parameters"] | method.get("parameters", {})
    # Google's generated clients send this system parameter, which the document does not list.
    parameters["$apiVersion"] = {}
    for name, value in exchange["query"].items():
        if value and name not in parameters and name.removeprefix("$") not in parameters:
            yield f"no such query parameter: {name}"

    if exchange["body"]:
        schema = method.get("request", {"type": "object"})
        requests = Checker(document["schemas"], is_request=True)
        yield from requests.problems(exchange["body"], schema, "request")
    if exchange["status"] == 200:
        schema = method.get("response", {"type": "object"})
        answers = Checker(document["schemas"], is_request=False)
        yield from answers.problems(exchange["answer"], schema, "answer")


def load_document(api: str, version: str) -> Json:
    name = f"googleapiclient/discovery_cache/documents/{api}.{version}.json"
    path = Path(str(distribution("google-api-python-client").locate_file(name)))
    if not path.is_file():
        sys.exit(f"google-api-python-client has no discovery document for {api} {version}")
    document: Json = json.loads(path.read_bytes())
    return document


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("api", help="such as compute or container")
    parser.add_argument("version", help="such as v1")
    arguments = parser.parse_args()

    document = load_document(arguments.api, arguments.version)
    recorded: list[Json] = json.load(sys.stdin.buffer)
    exchanges = [each for each in recorded if each["method"].startswith(f"{arguments.api}.")]
    problems = {
        f"{exchange['method']}: {problem}"
        for exchange in exchanges
        for problem in exchange_problems(document, exchange)
    }
    print(*sorted(problems), f"{len(exchanges)} exchanges, {len(problems)} problems", sep="\n")
    return 0 if exchanges and not problems else 1


if __name__ == "__main__":
    sys.exit(main())

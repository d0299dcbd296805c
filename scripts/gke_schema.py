"""Prints the field table that the GKE emulator reads requests and writes answers by.

    python3 scripts/gke_schema.py > gcp-emulator/src/gke/schema.json

Fields and types come from the discovery document in google-api-python-client. Enum numbers,
presence and one-of groups, which it lacks, come from the protobuf descriptors in
google-cloud-container.
"""

import json
from importlib import import_module, resources
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

ROOTS = [
    "CancelOperationRequest",
    "CompleteNodePoolUpgradeRequest",
    "CreateNodePoolRequest",
    "ListClustersResponse",
    "ListNodePoolsResponse",
    "ListOperationsResponse",
    "RollbackNodePoolUpgradeRequest",
    "ServerConfig",
    "SetNodePoolAutoscalingRequest",
    "SetNodePoolManagementRequest",
    "SetNodePoolSizeRequest",
    "UpdateClusterRequest",
    "UpdateNodePoolRequest",
]

# A whole cluster would triple the table. These are the fields that the emulator gives meaning to.
EMULATED_FIELDS = {
    "Cluster": {
        "currentMasterVersion",
        "currentNodeCount",
        "defaultMaxPodsConstraint",
        "locations",
        "nodePools",
        "releaseChannel",
        "status",
        "workloadIdentityConfig",
    },
    "ClusterUpdate": {"desiredImageType", "desiredNodePoolAutoscaling", "desiredNodePoolId"},
}

# What the emulator has of v1beta1 beyond v1.
BETA_FIELDS = [("NodeConfig", "hostMaintenancePolicy")]

SCALARS = {
    ("any", None): "any",
    ("boolean", None): "bool",
    ("integer", "int32"): "int32",
    ("number", "double"): "float",
    ("number", "float"): "float",
    ("object", None): "any",
    ("string", None): "string",
    ("string", "google-datetime"): "string",
    ("string", "google-duration"): "duration",
    ("string", "int64"): "int64",
}

Json = dict[str, Any]


def describe_kind(item: Json, proto: FieldDescriptor | None) -> Json | str:
    if "$ref" in item:
        return {"message": item["$ref"]}
    if "enum" in item:
        values = proto.enum_type.values if proto and proto.enum_type else []
        numbers = {value.name: value.number for value in values}
        # Protobuf requires the first value to be zero. Other numbers cannot be inferred.
        numbers.setdefault(item["enum"][0], 0)
        return {"enum": {name: numbers.get(name) for name in item["enum"]}}
    return SCALARS[item["type"], item.get("format")]


def describe_field(field: Json, proto: FieldDescriptor | None) -> Json:
    item = field.get("items") or field.get("additionalProperties") or field
    row: Json = {"kind": describe_kind(item, proto)}
    if item is not field:
        row["shape"] = "list" if "items" in field else "map"
    if proto and proto.has_presence and "$ref" not in item:
        row["presence"] = True
    if proto and proto.containing_oneof and len(proto.containing_oneof.fields) > 1:
        row["oneof"] = proto.containing_oneof.name
    return row


def add_message(
    table: dict[str, Json], schemas: Json, name: str, descriptor: Descriptor | None
) -> None:
    if name in table:
        return
    table[name] = {}
    protos = {field.json_name: field for field in descriptor.fields} if descriptor else {}
    for key, field in schemas[name]["properties"].items():
        if name in EMULATED_FIELDS and key not in EMULATED_FIELDS[name]:
            continue
        proto = protos.get(key)
        table[name][key] = describe_field(field, proto)
        if inner := field.get("items", field).get("$ref"):
            add_message(table, schemas, inner, proto.message_type if proto else None)


def render_message(name: str, fields: Json) -> str:
    rows = ",".join(f'\n    "{key}": {json.dumps(row)}' for key, row in sorted(fields.items()))
    return f'  "{name}": {{{rows}\n  }}'


def read_schemas(version: str) -> Json:
    documents = resources.files("googleapiclient") / "discovery_cache" / "documents"
    schemas: Json = json.loads((documents / f"container.{version}.json").read_text())["schemas"]
    return schemas


def descriptor_of(version: str, message: str) -> Descriptor:
    messages = import_module(f"google.cloud.container_{version}")
    descriptor: Descriptor = getattr(messages, message).pb().DESCRIPTOR
    return descriptor


def main() -> None:
    table: dict[str, Json] = {}
    stable, beta = read_schemas("v1"), read_schemas("v1beta1")
    for root in ROOTS:
        add_message(table, stable, root, descriptor_of("v1", root))
    for message, key in BETA_FIELDS:
        inner = beta[message]["properties"][key]["$ref"]
        table[message][key] = {"kind": {"message": inner}, "beta": True}
        add_message(table, beta, inner, descriptor_of("v1beta1", inner))
    print("{\n" + ",\n".join(render_message(*item) for item in sorted(table.items())) + "\n}")


if __name__ == "__main__":
    main()

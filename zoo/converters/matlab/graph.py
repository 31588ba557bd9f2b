"""MatConvNet's two kinds of net, SimpleNN and DagNN, as one kind of graph."""

import re
from dataclasses import dataclass
from graphlib import TopologicalSorter

from zoo.cards import Scores
from zoo.converters.matlab.blocks import BUILDERS, MERGES
from zoo.matfile.values import Struct, Unsupported

_DAG_TYPES = {"pooling": "pool", "batchnorm": "bnorm"}


@dataclass(frozen=True)
class Node:
    """A layer, as a SimpleNN struct, with the names of the variables that it reads and writes."""

    layer: Struct
    inputs: list[str]
    output: str

    @property
    def type(self) -> str:
        return self.layer["type"]


def graph_of(net: Struct) -> tuple[list[Node], Scores]:
    """The layers in order, up to the output activation, and what that makes of the scores."""
    nodes, has_loss = _from_dagnn(net) if "params" in net else _from_simplenn(net["layers"])
    for number, node in enumerate(nodes, 1):
        if node.type not in BUILDERS | MERGES:
            raise Unsupported(
                f"has a layer of type '{node.type}' (layer {number}), which cannot be converted. "
                f"The types that can are {', '.join(BUILDERS | MERGES)} and a last loss."
            )
    if nodes[-1].type == "softmax":
        return nodes[:-1], "softmax"
    if nodes[-1].type == "sigmoid" and not has_loss:
        return nodes[:-1], "sigmoid"
    return nodes, "softmax" if has_loss else "logits"


def _from_simplenn(stack: list[Struct]) -> tuple[list[Node], bool]:
    stack = [layer if isinstance(layer, dict) else {"type": "custom"} for layer in stack]
    nodes = [Node(layer, [str(place)], str(place + 1)) for place, layer in enumerate(stack)]
    has_loss = nodes[-1].type in ("softmaxloss", "loss")
    return nodes[:-1] if has_loss else nodes, has_loss


def _from_dagnn(net: Struct) -> tuple[list[Node], bool]:
    """The layers that lead from the image to the scores, and whether a loss follows them."""
    values = {param["name"]: param["value"] for param in _listed(net["params"])}
    writers, has_loss = {}, False
    for layer in _listed(net["layers"]):
        kind = layer["type"].removeprefix("dagnn.").lower()
        if re.search("loss|error|accuracy", kind):  # These read the labels, and feed nothing.
            has_loss = True
            continue
        # A struct with no fields, as a sum has, is not read as a dict.
        block = dict(layer["block"]) if isinstance(layer["block"], dict) else {}
        block |= {"type": _DAG_TYPES.get(kind, kind), "pool": block.get("poolSize")}
        block["weights"] = [values[name] for name in _listed(layer["params"])]
        output = _listed(layer["outputs"])[0]
        writers[output] = Node(block, _listed(layer["inputs"]), output)

    read = {name for node in writers.values() for name in node.inputs}
    for kind, names in (("inputs", read - writers.keys()), ("outputs", writers.keys() - read)):
        if len(names) != 1:
            raise Unsupported(
                f"is a DagNN with {len(names)} {kind} ({', '.join(sorted(names))}). Remove layers "
                "until it leads from one image to one set of scores, and save it again."
            )
    order = TopologicalSorter({name: node.inputs for name, node in writers.items()}).static_order()
    return [writers[name] for name in order if name in writers], has_loss


def _listed(value: object) -> list:
    """A struct array or a cell of names. One item is read as itself, and none as an empty array."""
    if isinstance(value, dict | str):
        return [value] if value else []
    return list(value)  # type: ignore[call-overload]

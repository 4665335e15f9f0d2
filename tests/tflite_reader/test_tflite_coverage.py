"""Holds the tests in this folder against TFLite's schema."""

import ast
import re
from pathlib import Path

import pytest

import tercel
from support.tflite_models import PER_AXIS, options_kind, schema, single, table

LEFT_OUT = re.compile(
    "STABLEHLO_(?!COMPOSITE).*|HASHTABLE.*|PLACEHOLDER.*|CUSTOM|DELEGATE|CALL|SKIP_GRAM|LSH_PROJECTION|CONCAT_EMBEDDINGS"
)
OPERATORS = [name for name in vars(schema.BuiltinOperator) if name.isupper() and not LEFT_OUT.fullmatch(name)]
SOURCES = [path.read_text() for path in Path(__file__).parents[1].glob("*/*tflite_*.py")]
SHORT_NAMES = {"activation": ["fused_activation_function"]} | PER_AXIS


def settings_in(source):
    """Each name that is given a value as a keyword or in a dict, with the text of that value."""
    pairs = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.keyword):
            pairs.append((node.arg, node.value))
        elif isinstance(node, ast.Dict):
            pairs += [(getattr(key, "value", None), value) for key, value in zip(node.keys, node.values, strict=True)]
    return {(field, ast.unparse(value)) for name, value in pairs for field in SHORT_NAMES.get(name, [name])}


@pytest.mark.parametrize("operator", OPERATORS)
def test_is_read(operator):
    # Whatever it makes of having no operands, it is not unknown.
    with pytest.raises(tercel.Error) as caught:
        tercel.load(bytes(single(operator, out="FLOAT32")))
    assert str(caught.value) != f"unsupported operators: {operator}"


def test_every_option_is_set_to_something_but_its_default():
    settings = {source: settings_in(source) for source in SOURCES}
    unset = []
    for operator in filter(options_kind, OPERATORS):
        found = set().union(*(pairs for source, pairs in settings.items() if f'"{operator}"' in source))
        for attribute, default in vars(table(options_kind(operator))).items():
            field = re.sub("[A-Z]", lambda match: "_" + match[0].lower(), attribute)
            if not any(name == field and value not in (repr(default), "'NONE'") for name, value in found):
                unset.append(f"{operator}.{field}")
    assert not unset

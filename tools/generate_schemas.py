"""JSON Schemas of what users store. `python -m tools.generate_schemas DIRECTORY` writes them.

They give each format's structure and list no facts or steps, which extensions and later releases add to.
"""

import json
import sys
from pathlib import Path

from prepwise.core.plan import Plan
from prepwise.core.profile import Profile
from prepwise.core.stored import Stored
from prepwise.ops.frozen import Frozen
from prepwise.records import Record
from prepwise.rules.json_schema import Schema, add_format_bounds, build_pack_schema
from prepwise.rules.schema import PACK_FORMAT


def build_schemas() -> dict[str, Schema]:
    """Return the schemas by format name. A log has one record on each line."""
    models: dict[str, type[Stored]] = {"profile": Profile, "plan": Plan, "record": Record, "frozen": Frozen}
    model_schemas = {
        name: add_format_bounds(model.model_json_schema(), model.newest_format) for name, model in models.items()
    }
    return {"pack": add_format_bounds(build_pack_schema(), PACK_FORMAT), **model_schemas}


def write_schemas(output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, schema in build_schemas().items():
        text = json.dumps(schema, indent=2, ensure_ascii=False)
        (output_directory / f"{name}.schema.json").write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m tools.generate_schemas FOLDER")
    write_schemas(Path(sys.argv[1]))

"""An attempt as plain values: a row of `runs`, or a file of its own."""

from typing import Any

from msgspec.structs import asdict

from assay.record.entries import Usage
from assay.tables.data.observations import HARNESS_ONLY, Row

RUN_COLUMNS = f"""phase task decomposition cell repeat attempt outcome cause verdict score counted
    cost_usd cost_usd_at_most calls unknown_calls {" ".join(Usage.__struct_fields__)}
    wall_seconds tool_calls config_hash voided model_seconds tool_seconds waiting_seconds
    reported_cost_usd report_matches part sandbox_seconds"""


def run_cells(row: Row) -> dict[str, Any]:
    tokens = asdict(row.usage) if row.usage else {}
    time = asdict(row.repriced.time) if row.repriced else {}
    comparable = row.usage and row.reported_usage and row.usage_source != HARNESS_ONLY
    return {
        **asdict(row),
        **tokens,
        **time,
        "counted": row.counted,
        "cost_usd_at_most": row.at_most_usd,
        "report_matches": row.usage == row.reported_usage if comparable else None,
    }

"""Which functions a query may call, judged from the server's own list of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from mas.data.sql.cursor import Cursor
from mas.data.sql.quoting import literal

# Postgres's immutable functions all pass. These depend on the clock, the locale or their arguments' types.
_HARMLESS = """age array_to_json array_to_string clock_timestamp concat concat_ws convert_from convert_to
    date_add date_subtract format json_agg json_build_array json_build_object json_object_agg
    json_populate_record json_populate_recordset json_to_record json_to_recordset jsonb_agg jsonb_build_array
    jsonb_build_object jsonb_object_agg jsonb_populate_record jsonb_populate_recordset jsonb_to_record
    jsonb_to_recordset jsonb_path_exists_tz jsonb_path_match_tz jsonb_path_query_tz make_timestamptz money now
    pg_typeof random row_to_json statement_timestamp to_char to_date to_json to_jsonb to_number
    transaction_timestamp bernoulli system"""
_BUILT_IN = frozenset(_HARMLESS.split())
_POSTGIS = """^(st_|geometry|geography|box[23]d|(get|set)srid$)"""
# These read the planner's statistics or a table named in text, where row-level security may not reach.
_POSTGIS_REFUSED = ("st_estimatedextent", "st_estimated_extent", "st_findextent")

_QUERY = """
SELECT p.proname::text, n.nspname::text, p.provolatile::text, coalesce(e.extname::text, ''),
    p.pronargs >= 1 AND p.pronargs - p.pronargdefaults <= 1, p.proname ~ {postgis}
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
LEFT JOIN pg_depend d ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
LEFT JOIN pg_extension e ON e.oid = d.refobjid"""


@dataclass(frozen=True)
class Functions:
    allowed: frozenset[tuple[str, str]]
    """Schema and name. The schema is empty for a name that may stand alone."""
    refused: frozenset[str]
    """The other names that a call without a schema would reach."""
    unary: frozenset[str]
    """Those of them that `x.name` would call as `name(x)`."""


def read(cursor: Cursor, path: Sequence[str], listed: Sequence[str], added: Sequence[str] = ()) -> Functions:
    """A name passes only if every function that it may stand for does.

    The `added` schemas are on the path only for their extensions, and make no further name pass.
    """
    rows = cursor.rows(_QUERY.format(postgis=literal(_POSTGIS)))
    opened = {"pg_catalog", *path}
    reachable = {*opened, *added}
    wanted, risky, unary = set(), set(), set()
    for name, schema, volatility, extension, takes_one, spatial in rows:
        own = schema == "pg_catalog" and not extension
        if (
            f"{schema}.{name}" in listed
            or (name in listed and schema in opened)
            or (own and name in _BUILT_IN)
            or (extension == "postgis" and spatial and name not in _POSTGIS_REFUSED)
            or (own and volatility == "i" and not name.startswith("pg_"))
        ):
            wanted.add((schema, name))
        elif volatility == "v" or ((volatility == "s" or schema in added) and not own and not extension):
            risky.add((schema, name))
        if takes_one and schema in reachable:
            unary.add(name)
    allowed = wanted - risky
    doubtful = {name for schema, name in risky if schema in reachable}
    alone = {name for schema, name in allowed if schema in opened} - doubtful
    refused = {name for name, schema, *_ in rows if schema in reachable} - alone
    return Functions(
        frozenset(allowed | {("", name) for name in alone}), frozenset(refused), frozenset(unary & refused)
    )

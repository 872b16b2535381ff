"""A sample's figures, computed in the server so that its rows stay there."""

from mas.data.backends.server.profile import Figures
from mas.data.load.profile import FEW
from mas.data.sql.cursor import Cursor


def figures(cursor: Cursor, sample: str, width: int) -> list[Figures]:
    columns = " UNION ALL ".join(
        f"SELECT {i}, (SELECT count(*) FROM mas_sample), coalesce(sum(n), 0)::int8, count(*), "
        f"min(v)::text, max(v)::text, (array_agg(v::text ORDER BY n DESC, v))[:{FEW}] "
        f"FROM (SELECT c{i} AS v, count(*) AS n FROM mas_sample WHERE c{i} IS NOT NULL GROUP BY 1) AS counts"
        for i in range(width)
    )
    found = cursor.rows(f"WITH mas_sample AS MATERIALIZED ({sample}) {columns} ORDER BY 1")
    return [Figures(*row[1:]) for row in found]

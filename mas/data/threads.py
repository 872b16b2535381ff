"""How many threads DuckDB may use. A data worker on a cluster keeps to the CPUs that Ray gave it."""

import os

THREADS = "MAS_THREADS"


def thread_limit() -> dict[str, str]:
    """As an entry of DuckDB's configuration. It is in the environment, so that query processes inherit it."""
    return {"threads": os.environ[THREADS]} if os.environ.get(THREADS) else {}

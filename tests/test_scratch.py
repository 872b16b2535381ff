import subprocess
import sys

from mas.scratch import Scratch, sweep

ABANDON = "import os, sys; from mas.scratch import Scratch; kept = Scratch('sql', sys.argv[1]); os._exit(0)"


def test_a_sweep_removes_only_folders_that_mas_made_and_whose_owner_is_dead(tmp_path):
    subprocess.run([sys.executable, "-c", ABANDON, tmp_path], check=True)
    (dead,) = tmp_path.iterdir()
    (tmp_path / "mas-sql-notes").mkdir()
    (tmp_path / "mas-sql-link").symlink_to(dead)
    swept = []
    with Scratch("sql", tmp_path) as alive:
        sweep("sql", tmp_path, swept.append)
        assert {path.name for path in tmp_path.iterdir()} == {alive.name, "mas-sql-notes", "mas-sql-link"}
    assert swept == [dead]
    assert not alive.exists()

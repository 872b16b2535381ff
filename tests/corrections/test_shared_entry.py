import pytest

import mas
from mas.errors import ConfigError


def test_an_entry_that_lists_other_data_too_is_not_lost_to_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("north", "south"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "sales.csv").write_text("day,amount\n2024-01-03,120\n")
    rule = "Amounts are net."
    (tmp_path / "mas-rules.toml").write_text(f'[[rule]]\ndata = ["north", "south"]\ntext = "{rule}"\n')
    with pytest.raises(ConfigError, match="is for south too"):
        mas.forget("north", rule)
    mas.remember("north", rule)
    assert [[each.text for each in mas.remember(name)] for name in ("north", "south")] == [[rule], [rule]]

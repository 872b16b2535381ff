from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mas.errors import ConfigError
from mas.memory.corrections import rules_file
from mas.memory.corrections.scope import Scope
from mas.messages.corrections import Correction

BY_HAND = """# Ours
[[rule]]
data = "shop"  # the web shop
text = "Größe ist in Zentimetern."

# Agreed with finance
[[rule]]
data = ["shop", "archive/*"]
text = "Revenue is net."
"""


def rule(text):
    return Correction(kind="rule", text=text)


@pytest.fixture
def place(tmp_path):
    return tmp_path / "mas-rules.toml", Scope(paths=(tmp_path / "shop",))


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_edited_by_hand_keeps_its_comments_and_line_ends(place, encoding, ending):
    file, scope = place
    file.write_text(BY_HAND, encoding, newline=ending)
    rules_file.remove(rules_file.add(file, scope, rule("Passing.")), scope)
    assert file.read_bytes().decode().rstrip() == BY_HAND.replace("\n", ending).rstrip()
    rules_file.remove(rules_file.read(file, scope)[0], scope)
    assert file.read_text().startswith("# Ours\n# Agreed with finance\n[[rule]]\n")


_TEXTS = st.lists(
    st.sampled_from(["a", "é", '"""', "'", "\\", "\n", "\r\n", "\n[[rule]]\n", "\n# b", "\x1b", "\x7f"])
)


@given(_TEXTS)
def test_any_text_is_read_back_as_it_was_saved_and_can_be_removed(tmp_path_factory, pieces):
    file, text = tmp_path_factory.mktemp("rules") / "r.toml", f"x{''.join(pieces)}x"
    scope = Scope(paths=(file.parent / "shop",))
    saved = [rule(text), Correction(kind="example", text=text, code=text)]
    for each in saved:
        rules_file.add(file, scope, each)
    assert [each.correction for each in rules_file.read(file, scope)] == saved
    for each in rules_file.read(file, scope):
        rules_file.remove(each, scope)
    assert not rules_file.read(file, scope)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("version = 2\n[new]", "version is 2; upgrade mas"),
        ('[[rule]]\ntext = "a"', "rule 1: it needs a line such as data"),
        ('[[rule]]\ndata = "a"\ntext = "a"\ntxet = "a"', "rule 1 txet: no such field"),
        ("<<<<<<< HEAD", "line 1"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(place, content, cause):
    file, scope = place
    file.write_text(content)
    with pytest.raises(ConfigError, match=cause):
        rules_file.add(file, scope, rule("New."))
    assert file.read_text() == content


def test_rules_saved_at_once_are_all_kept(place):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: rules_file.add(*place, rule(f"Rule {n}")), range(8)))
    assert len(rules_file.read(*place)) == 8


@pytest.mark.parametrize(
    ("saved", "asked", "follows"),
    [
        ("sales_2024-01.csv", "sales_2024-02.csv", True),
        ("out/2024-12/sales.csv", "out/2025-01/sales.csv", True),
        ("2024/12/sales.csv", "2025/01/sales.csv", True),
        ("Sales Jan 2024.xlsx", "Sales February 2024.xlsx", True),
        ("sales_jan.csv", "sales_feb.csv", True),
        ("sales_2024Q1", "sales_2024Q2", True),
        ("sales_2024-01.csv", "sales_north.csv", False),
        ("sales_2024-01.csv", "costs_2024-01.csv", False),
        ("store_2001.csv", "store_2002.csv", False),
        ("clients/may", "clients/june", False),
        ("shop", "shop2", False),
        ("a[1].csv", "a[1].csv", True),
    ],
)
def test_a_rule_follows_a_name_that_differs_only_in_its_date(tmp_path, saved, asked, follows):
    names = Scope(paths=(tmp_path / saved,)).names(tmp_path)
    assert (Scope(paths=(tmp_path / asked,)).fit(names, {}, tmp_path) == "whole") == follows

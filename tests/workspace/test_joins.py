from mas.data.backends.duckdb.workspace import Workspace
from mas.data.discovery.joins import paths
from mas.data.load import load
from mas.messages.data import Join


def found(workspace):
    return {f"{j.table}.{j.column} -> {j.to_table}.{j.to_column}" for j in workspace.catalog().joins}


def test_keys_are_found_and_columns_that_merely_overlap_are_not(shop):
    assert found(shop) == {
        "orders.customer_id -> customers.id",
        "order_items.order_id -> orders.id",
        "order_items.product_id -> products.id",
    }


def test_a_name_is_not_enough_without_shared_values(open_workspace):
    script = "CREATE TABLE users AS SELECT 1 AS id; CREATE TABLE posts AS SELECT 7 AS user_id"
    assert found(open_workspace(script)) == set()


def test_keys_are_found_across_types_languages_and_naming_styles(open_workspace):
    workspace = open_workspace("""
        CREATE TABLE dim_store AS SELECT range AS StoreID FROM range(2000);
        CREATE TABLE 客户表 AS FROM (VALUES ('a'), ('b')) t(客户编号);
        CREATE TABLE sales AS FROM (VALUES (5::DOUBLE, 'a'), (5, 'a'), (1999, 'b')) t(store_id, 客户编号)""")
    assert found(workspace) == {"sales.store_id -> dim_store.StoreID", "sales.客户编号 -> 客户表.客户编号"}


def test_a_declared_key_is_kept_whatever_its_name(open_workspace):
    key = Join(table="b", column="y", to_table="a", to_column="x", declared=True)
    script = "CREATE TABLE a AS SELECT 1 AS x; CREATE TABLE b AS SELECT 1 AS y"
    assert open_workspace(script, declared_joins=(key,)).catalog().joins == (key,)


def test_a_path_follows_keys_in_either_direction(shop):
    joins = shop.catalog().joins
    [way] = paths(joins, ["customers"], "products")
    assert [step.to_table for step in way] == ["orders", "order_items", "products"]
    assert paths(joins, ["customers"], "readings") == []


def test_codes_link_cryptic_names_and_a_few_shared_surnames_link_nothing(tmp_path):
    (tmp_path / "pl.csv").write_text("plk,last_name\nP-01,Ng\nP-02,Roy\nP-03,Ito\n")
    (tmp_path / "wo.csv").write_text("n,wopl,last_name\n1,P-02,Ng\n2,P-02,Ng\n3,P-03,Orr\n")
    with Workspace(load(tmp_path)) as workspace:
        assert found(workspace) == {"wo.wopl -> pl.plk"}

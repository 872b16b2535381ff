from contextlib import closing

from mas.analysis.drivers import find_drivers
from mas.analysis.leads import find_leads
from mas.analysis.source import Source
from mas.config.settings import Settings
from mas.data.service.access import Access
from mas.data.service.task_data import TaskData

SALES = """
SELECT setseed(0.3);
CREATE TABLE "Shops" AS SELECT n AS shop_id, (ARRAY['North', 'South', 'East'])[n % 3 + 1] AS region
    FROM generate_series(1, 12) AS n;
ALTER TABLE "Shops" ADD PRIMARY KEY (shop_id);
CREATE TABLE sales AS SELECT DATE '2022-01-01' + n % 1095 AS sold, floor(random() * 12 + 1)::int AS shop_id,
    DATE '2022-01-01' + n % 1095 + (random() * 9)::int AS sent, random() < 0.2 AS is_returned,
    (50 + random() * 50)::numeric(8, 2) AS amount FROM generate_series(1, 6000) AS n;
ALTER TABLE sales ADD FOREIGN KEY (shop_id) REFERENCES "Shops";
UPDATE sales SET amount = amount / 2 WHERE shop_id % 3 = 1 AND sold >= '2024-01-01';
UPDATE sales SET sent = sent + 5 WHERE extract(month FROM sold) = 12;
"""


def test_drivers_and_leads_are_computed_in_the_database(postgres):
    with closing(TaskData(Access.under(Settings(), "", postgres.url(postgres.create(SALES))))) as data:
        source = Source(data.catalog(), "sales", data.rows)
        found = find_drivers(source, "avg(amount)", "sold < '2024-01-01'", "sold >= '2024-01-01'")
        assert [driver.segment for driver in found.drivers] == [{"Shops.region": "South"}]
        leads = find_leads(data.catalog(), data.rows, "Why did the amount fall in 2024?")
        assert not leads.skipped
        assert {"drivers", "change_point", "seasonality"} <= {lead.kind for lead in leads.found}
        assert all(data.rows(lead.sql) for lead in (*leads.found, *leads.absent))

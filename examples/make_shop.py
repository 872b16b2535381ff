"""Writes shop/orders.csv: a made-up cycle shop's orders, with four things planted for a report to find.

From July 2025, most online orders from the North are gone, e-bikes sell at a third off, and the carrier
Roadrunner takes longer. Clothing has always been returned more often than the rest.
"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

PRICES = {"Accessories": 180, "Clothing": 220, "Parts": 260, "City bikes": 520, "E-bikes": 1100}
JULY = date(2025, 7, 1)


def order(rng: random.Random, day: date) -> dict[str, object] | None:
    region = rng.choices(["North", "South", "East", "West"], [30, 26, 24, 20])[0]
    channel = rng.choices(["Online", "Store", "Dealer"], [50, 32, 18])[0]
    product = rng.choices(list(PRICES), [24, 20, 22, 18, 16])[0]
    carrier = rng.choice(["Roadrunner", "Parcelo", "Postline"])
    changed = day >= JULY
    if changed and (region, channel) == ("North", "Online") and rng.random() < 0.75:
        return None
    price = PRICES[product] * (0.67 if changed and product == "E-bikes" else 1)
    days = rng.randint(1, 4) + (rng.randint(2, 5) if changed and carrier == "Roadrunner" else 0)
    return {
        "ordered": day,
        "delivered": day + timedelta(days),
        "region": region,
        "channel": channel,
        "product": product,
        "carrier": carrier,
        "payment": rng.choice(["Card", "Invoice", "Wallet"]),
        "revenue": f"${price * rng.uniform(0.8, 1.2):.2f}",
        "status": "Returned" if rng.random() < (0.22 if product == "Clothing" else 0.05) else "Kept",
    }


def main() -> None:
    rng = random.Random(7)
    days = (date(2025, 1, 1) + timedelta(n) for n in range(273))
    orders = [made for day in days for _ in range(rng.randint(19, 25)) if (made := order(rng, day))]
    with (Path(__file__).parent / "shop" / "orders.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["order_id", *orders[0]], lineterminator="\n")
        writer.writeheader()
        writer.writerows({"order_id": number} | made for number, made in enumerate(orders, 10001))


if __name__ == "__main__":
    main()

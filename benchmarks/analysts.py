"""What each analyst cost and changed in a run: python -m benchmarks.analysts RUN"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from mas.journal.open import read_history
from mas.traces.audit.grading import audit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run's folder")
    run = parser.parse_args().run
    traces = [json.loads(file.read_bytes()) for file in sorted(run.glob("*/trace.json"))]
    if not traces:
        parser.error(f"{run} holds no task")
    influence = audit([read_history(run, trace["task_id"]) for trace in traces]).analysts
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trace in traces:
        for role, own in trace["agent_traces"].items():
            calls, tokens = own["usage"]["model_calls"], own["usage"]["prompt_tokens"]
            counts[role].update(tasks=bool(own["turns"]), calls=calls, tokens=tokens)
        for caveat in trace.get("caveats", ()):
            counts[caveat["by"]]["caveats"] += 1
    total = max(1, sum(own["tokens"] for own in counts.values()))
    print("| Analyst | Tasks with a turn | Calls | Prompt tokens | Share | Outcomes changed | Caveats |")
    print("|---|---|---|---|---|---|---|")
    for role, own in counts.items():
        changed = len(influence[role].changed) if role in influence else 0
        cost = f"{own['calls']:,} | {own['tokens']:,} | {own['tokens'] / total:.0%}"
        print(f"| {role} | {own['tasks']} | {cost} | {changed} | {own['caveats']} |")
    calls, tokens = (median(t["usage"][key] for t in traces) for key in ("model_calls", "prompt_tokens"))
    print(f"\nMedians of {len(traces)} tasks: {calls:g} calls, {tokens:,.0f} prompt tokens")
    evidence = Counter(d["evidence"] for t in traces for d in t["coordinator_decisions"] if d.get("evidence"))
    print("Escalations:", ", ".join(f"{kind} {count}" for kind, count in evidence.most_common()) or "none")


if __name__ == "__main__":
    main()

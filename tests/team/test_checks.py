from typing import get_args

import pytest

from mas.agents.verifier.checks import run_checks
from mas.messages.data import Result
from mas.messages.findings import Brief, Finding, Grounds, Plan, Reading
from mas.messages.payloads import Submission
from mas.messages.verdicts import CheckName, Objection

RULE = Finding(id="R1", kind="rule", by="domain", text="A large order is one above 250.")
RIVAL = Objection(by="result_critic", topic="cross_check", summary="Differs.", evidence="", blocking=False)
FAULTS = {
    "output_schema": {"result": {"nulls": (1,)}},
    "row_count": {"result": {"rows": 0}},
    "column_count": {"result": {"columns": ("n", "extra")}},
    "business_rules": {"result": {"code": "SELECT count(*) FROM orders WHERE amount > 100"}},
    "cross_validation": {"objections": [RIVAL]},
    "confidence_calibration": {"confidence": 0.1},
    "evidence": {"result": {"sources": ()}},
    "supportability": {"unread": ("limits.mp4",)},
}


def failed(result=None, objections=(), confidence=0.8, unread=()):
    sound = {"language": "sql", "code": "SELECT count(*) FROM orders WHERE amount > 250", "columns": ("n",)}
    sound |= {"types": ("BIGINT",), "rows": 1, "nulls": (0,), "sources": ("orders",)}
    reading = Reading(restated="How many?", columns=("n",))
    work = Submission(
        brief=Brief(
            question="How many?", reading=reading, findings=(RULE,), grounds=Grounds(), unread=unread
        ),
        plan=Plan(columns=("n",), cites=("R1",), thresholds=(250,)),
        result=Result(**sound | (result or {})),
        claimed_confidence=confidence,
    )
    checks = run_checks(work, objections)
    assert len(checks) == 8
    return [check.name for check in checks if not check.passed]


def test_a_sound_result_passes_all_eight():
    assert failed() == []


@pytest.mark.parametrize("name", get_args(CheckName))
def test_each_check_can_fail_alone(name):
    assert failed(**FAULTS[name]) == [name]


def test_being_sure_against_the_evidence_is_miscalibrated():
    assert failed(result={"rows": 0}, confidence=0.95) == ["row_count", "confidence_calibration"]

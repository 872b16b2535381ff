from pathlib import Path

from mas.api.inputs import Options
from mas.config.settings import Settings
from tests.format1.interface import interface
from tests.scripted import TEAM, Scripted


def test_every_name_flag_setting_and_field_of_the_first_release_is_still_there(stored, monkeypatch):
    released = set(Path(__file__).with_name("interface.txt").read_text("utf-8").splitlines())
    monkeypatch.chdir(stored)
    assert sorted(released - interface(Options, Settings, Scripted(TEAM))) == []

import pytest
from PIL import Image

from tests.transcripts.programs.machine import Machine, what_is_missing


def new_machine(folder):
    if missing := what_is_missing():
        pytest.skip(f"THE CODING AGENTS ARE NOT TESTED: {missing}")
    machine = Machine(folder)
    Image.new("RGB", (40, 30), "red").save(machine.project / "seen.png")
    Image.new("RGB", (30, 40), "blue").save(machine.project / "given.png")
    return machine


@pytest.fixture
def machine(tmp_path):
    return new_machine(tmp_path)


@pytest.fixture(scope="module")
def shared_machine(tmp_path_factory):
    return new_machine(tmp_path_factory.mktemp("machine"))

"""`doctor --report`."""

import re

from program_checks import APP, put

from support.binaries import program
from support.machine import VERSION


def test_the_report_has_what_a_maintainer_asks_for(rig):
    put(rig, APP, program(["libcudart.so.11.0"]))
    env = {"LD_LIBRARY_PATH": "/opt/a|b:/opt/<c>", "PRIVATE_NOTE": "not for others"}
    page = rig.berth("doctor", "--report", APP, env=env).expect(1).out
    assert re.findall(r"^#### (.*)", page, re.MULTILINE) == ["Machine", "Findings", "Libraries", "Variables"]
    assert "H100" in page and VERSION in page and "- **error** `cuda-lib-version-absent`" in page
    assert "| libcudart.so.11.0 | not found |" in page and r"| LD_LIBRARY_PATH | /opt/a\|b:/opt/\<c\> |" in page
    assert "not for others" not in page and "\x1b" not in page
    assert rig.berth("doctor", "--report", "--json", APP, env=env).json["report"] == page

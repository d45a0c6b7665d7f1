"""`berth verify --python` and `run --env`, with the frameworks of the python3 on PATH."""

import pytest


@pytest.fixture(params=["host", "broken_container"])
def machine(request):
    return request.getfixturevalue(request.param)


def test_every_framework_computes_on_the_card(machine, python_with):
    checks = machine.berth("verify", "--json", "--python", python_with("torch")).expect().json["checks"]
    assert "torch" in [check["name"] for check in checks]
    for check in checks:
        assert check["values"] == [[22, 28], [49, 64]] and check["device"].startswith("gpu:"), check


def test_a_fall_back_to_the_cpu_fails(host, python_with):
    outcome = host.changed(JAX_PLATFORMS="cpu").berth("verify", "--json", "--python", python_with("jax")).expect(1)
    failed = [(check["name"], check["device"]) for check in outcome.json["checks"] if check["status"] == "fail"]
    assert failed == [("jax", "cpu")]

"""The toolkits and CUDA modules that doctor lists."""

from __future__ import annotations

from support.rig import Rig
from support.site import add_toolkit

TCL = "#%Module1.0\n"


def test_toolkits_are_listed_once_with_what_leads_to_them(rig: Rig) -> None:
    add_toolkit(rig, "/usr/local/cuda-11.8", "11.8", cudnn="8.9.7")
    add_toolkit(rig, "/pretend/apps/cuda 12", "12.4")
    add_toolkit(rig, "/opt/nvidia/hpc_sdk/Linux_x86_64/24.1/cuda/12.3", "12.3")
    rig.files.link("/usr/local/cuda", "cuda-11.8")
    rig.files.make_folder("/usr/local/cuda-10.2")
    env = {"CUDA_HOME": "/pretend/apps/cuda 12"}

    assert rig.doctor(env=env).json["toolkits"] == [
        {"path": "/pretend/apps/cuda 12", "cuda": "12.4", "cudnn": None, "nvcc": True, "via": "CUDA_HOME"},
        {"path": "/usr/local/cuda-11.8", "cuda": "11.8", "cudnn": "8.9.7", "nvcc": True, "via": None},
        {
            "path": "/opt/nvidia/hpc_sdk/Linux_x86_64/24.1/cuda/12.3",
            "cuda": "12.3",
            "cudnn": None,
            "nvcc": True,
            "via": None,
        },
    ]
    text = rig.berth("doctor", env=env).out
    assert "toolkits       CUDA 12.4 in /pretend/apps/cuda 12 (CUDA_HOME)" in text
    assert "CUDA 11.8 with cuDNN 8.9.7 in /usr/local/cuda-11.8" in text


def test_modules_of_both_systems_are_listed_in_order(rig: Rig) -> None:
    files = {
        "a/cuda/9.2": TCL,
        "a/cuda/11.8": TCL,
        "a/cuda/.version": TCL,
        "a/cuda/README": "Ask the help desk.\n",
        "a/cuda11.2/toolkit/11.2.2": TCL,
        "a/barracuda/1.0": TCL,
        "b/cuda/11.8.lua": "",
        "b/cuDNN/8.9.2.26-CUDA-12.1.1.lua": "",
        "b/system/CUDA/12.1.1.lua": "",
        "b/system/Python/3.11.lua": "",
    }
    for name, text in files.items():
        rig.files.write(f"/pretend/modules/{name}", text)
    rig.files.link("/pretend/modules/a/cuda/default", "11.8")
    rig.files.link("/pretend/modules/a/cudnn", "cudnn")
    env = {"MODULEPATH": "/pretend/modules/a::/nowhere:/pretend/modules/b", "LOADEDMODULES": "gcc/9:cuda/11.8"}

    modules = rig.doctor(env=env).json["modules"]
    assert [module["name"] for module in modules] == [
        "cuDNN/8.9.2.26-CUDA-12.1.1",
        "cuda/9.2",
        "cuda/11.8",
        "cuda11.2/toolkit/11.2.2",
        "system/CUDA/12.1.1",
    ]
    assert [module["path"] for module in modules if module["loaded"]] == ["/pretend/modules/a/cuda/11.8"]
    assert "cuda/9.2, cuda/11.8 (loaded), " in rig.berth("doctor", env=env).out


def test_a_machine_with_neither_shows_no_such_line(rig: Rig) -> None:
    document = rig.doctor().json
    assert (document["toolkits"], document["modules"]) == ([], [])
    text = rig.berth("doctor").out
    assert "toolkits" not in text and "modules" not in text

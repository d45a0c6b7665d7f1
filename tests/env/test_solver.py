"""The solver's answers to the requests that people make."""

import zipfile

import pytest

from support.solver import solve_all

A100 = {"driver": "535.104.05", "sms": [80], "glibc": "2.31"}
H100 = {"driver": "580.65.06", "sms": [90], "glibc": "2.39"}


@pytest.fixture
def solve(build):
    return lambda *wanted, on=H100, **more: solve_all(build, [on | {"wanted": wanted} | more])[0]


def requirements(answer):
    assert answer["ok"], answer
    return [package["requirement"] for package in answer["packages"]]


def changes(answer):
    assert not answer["ok"]
    return [(change["kind"], change["value"] or change["subject"]) for change in answer["changes"]]


@pytest.mark.parametrize(
    ("typed", "chosen"),
    [
        ("torch==2.6", "torch==2.6.0"),
        ("PyTorch == 2.5.*", "torch==2.5.1"),
        ("pytorch=2.5", "torch==2.5.1"),
        ("torch~=2.4.0", "torch==2.4.1"),
        ("torch (>=2.4, <2.8, !=2.7.1)", "torch==2.7.0"),
        ("torch===2.3.0", "torch==2.3.0"),
        ("torch>2.8,<=2.9", "torch==2.9.0"),
        ("torch==2.6.0+cu124", "torch==2.6.0"),
        ("torch==2.6.0+cu118", "torch==2.6.0+cu118"),
        ("torch==2.6.0+cpu", "torch==2.6.0+cpu"),
        ("torch[optree]==2.6", "torch[optree]==2.6.0"),
        ("tensorflow_gpu==2.16", "tensorflow[and-cuda]==2.16.2"),
        ("tensorflow[and-cuda]==2.15.0", "tensorflow[and-cuda]==2.15.0.post1"),
        ("tensorflow-cpu==2.19.0", "tensorflow==2.19.0"),
        ("jax==0.9.2", "jax[cuda13]==0.9.2"),
        ("jax[cuda12]==0.9.2", "jax[cuda12]==0.9.2"),
        ("cupy-cuda11x", "cupy-cuda11x==13.6.0"),
        ("cuda==12.4", "cuda-nvcc=12.4"),
        ("cuda=12.4", "cuda-nvcc=12.4"),
        ("cuda==12.4.1", "cuda-nvcc=12.4"),
        ("cuda==12", "cuda-nvcc=12.9"),
    ],
)
def test_spellings(solve, typed, chosen):
    assert requirements(solve(typed)) == [chosen]


@pytest.mark.parametrize(
    "typed", ["torch==", "torch=>2", "torch 2.6", "torch[", "-x", "a; os_name", "", "a\nb", "r.txt"]
)
def test_what_is_no_requirement_is_named(solve, typed):
    assert typed in solve(typed)["error"] or "one line" in solve(typed)["error"]


def test_an_older_driver_gets_the_last_cuda_12_build_and_is_told_why(solve):
    answer = solve("torch", on=A100)
    assert requirements(answer) == ["torch==2.14.1+cu126"] and answer["cuda"] == "12.6"
    assert answer["packages"][0]["index"] == "https://download.pytorch.org/whl/cu126"
    assert {(entry["version"], entry["rule"]) for entry in answer["ruled_out"]} == {
        (version, "driver") for version in ("2.16.0", "2.15.0", "2.14.1")
    }
    assert len(answer["lines"]) == 1 and "580.65.06" in answer["lines"][0]
    assert requirements(solve("torch", on=A100, only_pypi=True)) == ["torch==2.10.0"]


def test_volta_under_driver_580_keeps_cuda_12_and_a_cudnn_that_serves_it(solve):
    answer = solve("jax", sms=[70, 90])
    assert (answer["cuda"], answer["cudnn"]) == ("12.9", "9.10.2.21")
    assert "nvidia-cudnn-cu12==9.10.2.21" in answer["constraints"]


def test_old_glibc_counts_for_cudnn_too(solve):
    answer = solve("jax", glibc="2.17")
    assert requirements(answer) == ["jax[cuda12]==0.5.3"] and (answer["cuda"], answer["cudnn"]) == ("12.6", "9.5.0.50")


def test_the_oldest_machine(solve):
    answer = solve("tensorflow", driver="352.39", sms=[35], glibc="2.12")
    assert (answer["cuda"], answer["cudnn"], answer["python"]) == ("7.5", "5.1", "3.5")
    assert requirements(answer)[0].endswith("/tensorflow-0.10.0-cp35-cp35m-linux_x86_64.whl")
    assert any("neither PyPI nor conda-forge has CUDA 7.5" in note for note in answer["notes"])


def test_old_tensorflow_takes_its_libraries_from_conda_forge_or_the_site(solve):
    assert solve("tensorflow==1.15", sms=[70])["conda_packages"] == ["cudatoolkit=10.0", "cudnn=7.6"]
    answer = solve("tensorflow", sms=[70], toolkit="10.1", cudnn="7.6.4")
    assert requirements(answer) == ["tensorflow==2.3.4"] and not answer["conda_packages"]


def test_the_users_other_pins_count(solve):
    assert requirements(solve("jax", "numpy<2")) == ["jax[cuda13]==0.7.2"]
    assert requirements(solve("torch", "nvidia-cudnn-cu12==9.5.1.17")) == ["torch==2.7.1"]
    assert requirements(solve("torch", "python=3.8")) == ["torch==2.4.1"]


def test_wheels_beat_newer_builds_from_source(solve):
    assert requirements(solve("vllm", on=A100)) == ["torch==2.10.0", "vllm==0.19.1"]


def test_a_build_from_source(solve):
    answer = solve("torch==2.6", "flash_attn", sms=[80, 90])
    assert [package["from"] for package in answer["packages"]] == ["index", "source"]
    build = answer["build"]
    assert (build["nvcc"], build["architectures"], build["gcc_most"], build["jobs_in_32g"]) == (
        "12.4",
        "8.0;9.0",
        13,
        4,
    )


def test_constraints_hold_what_other_packages_bring(solve):
    answer = solve("torch==2.8", "timm")
    assert answer["others"] == ["timm"]
    assert {"torch==2.8.0", "torchvision==0.23.0", "torchaudio==2.8.0"} <= set(answer["constraints"])


def test_adding_keeps_what_is_installed(solve):
    installed = ["torch 2.7.1 cu128", "numpy 2.2.0"]
    assert requirements(solve("torchvision", installed=installed))[1] == "torchvision==0.22.1+cu128"
    assert requirements(solve("torch==2.8", installed=installed)) == ["torch==2.8.0"]
    assert changes(solve("vllm==0.11.0", installed=installed)) == [("pin", "vllm==0.10.1.1")]
    assert requirements(solve("torchvision", installed=["torch 2.17.0 cu132"]))[1] == "torchvision==0.29.2"


def test_the_cpu_and_no_gpu(solve):
    answer = solve("torch==2.6", "torchvision", "jax==0.6.2", cpu=True)
    assert requirements(answer) == ["torch==2.6.0+cpu", "jax==0.6.2", "torchvision==0.21.0+cpu"] and not answer["cuda"]
    assert "--cpu" in solve("torch", sms=[])["problem"]


def test_aarch64(solve):
    assert requirements(solve("torch==2.12", on=A100, processor="aarch64")) == ["torch==2.12.0+cu126"]
    assert solve("tensorflow", processor="aarch64")["ruled_out"][0]["rule"] == "processor"


def test_the_smallest_change(solve):
    assert changes(solve("torch==1.12")) == [("pin", "torch==2.0.0")]
    assert changes(solve("torch==2.6", python="3.14")) == [("python", "3.13")]
    assert changes(solve("torch==2.12", on=A100, only_pypi=True))[0][0] == "index"
    assert changes(solve("jax", driver="440.33", sms=[75])) == [("driver", "450.51.05")]
    assert changes(solve("torch", sms=[120], glibc="2.17")) == [("glibc", "2.28")]
    assert changes(solve("torch", sms=[52, 120])) == [("gpu", "sm_120")]


def test_a_driver_past_the_cards_last_branch(solve):
    answer = solve("torch", sms=[37])
    assert changes(answer) == [("driver", "470.42.01")] and "of branch 470" in answer["changes"][0]["text"]
    assert len(answer["lines"]) == 1 and "no longer drives sm_37, whose last branch is 470" in answer["lines"][0]
    assert changes(solve("torch", driver="590.44.01", sms=[70, 90])) == [("driver", "580.65.06")]
    assert changes(solve("torch", sms=[37, 90])) == [("gpu", "sm_37")]
    assert solve("torch", sms=[37], cpu=True)["ok"] and solve("torch==2.6.0+cpu", sms=[37])["ok"]


@pytest.mark.parametrize(("driver", "sm", "needed"), [("550.54.14", 100, "570.26"), ("470.82.01", 90, "520.61.05")])
def test_a_driver_older_than_the_card_gets_a_note(solve, driver, sm, needed):
    answer = solve("torch", driver=driver, sms=[sm])
    assert answer["ok"] and f"probably does not drive it: install driver {needed}" in answer["notes"][0]
    assert not any("driver" in note for note in solve("torch", driver=driver, sms=[sm], cpu=True)["notes"])


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ("torch==2.6.0 torch==2.7", "leave out torch==2.7, which cannot hold together with torch==2.6.0"),
        ("torch==1.12 torch==2.7", "leave out torch==1.12, which cannot hold together with torch==2.7"),
        ("torch torch>=2.7 torch<2.5", "leave out torch<2.5, which cannot hold together with torch>=2.7"),
        ("torch==1.11 torch==1.12", "ask for torch==2.0.0 instead of torch==1.11 and torch==1.12"),
        ("torch torch==1.12", "ask for torch==2.0.0 instead of torch==1.12"),
    ],
)
def test_several_pins_of_one_package(solve, wanted, said):
    assert [change["text"] for change in solve(*wanted.split())["changes"]] == [said]


def test_ptx_is_named_as_what_an_old_build_lacks(solve):
    answer = solve("tensorflow==1.15")
    assert "no code for sm_90" in answer["lines"][0] and "no PTX" in answer["lines"][0]
    assert answer["changes"][0]["text"].endswith("2.5.0 runs here through its PTX")


def test_cuda_11_4_points_to_a_toolkit(solve):
    v100 = {"driver": "470.82.01", "sms": [70], "glibc": "2.31"}
    assert any("--toolkit" in note for note in solve("cuda=11.4", on=v100)["notes"])
    assert solve("cuda=11.4", on=v100, toolkit="11.4")["packages"][0]["from"] == "toolkit"
    assert solve("cuda", on=v100)["cuda"] == "11.3"


def test_a_conda_environment_file_is_named(solve, tmp_path):
    (tmp_path / "environment.yml").write_text("name: work\ndependencies:\n  - pytorch=2.5\n")
    assert "environment.yml is a conda environment file" in solve(file=str(tmp_path / "environment.yml"))["error"]


@pytest.mark.parametrize(("index", "is_said"), [("cu126/", False), ("nightly/cu126", True)])
def test_an_index_of_pytorchs_is_not_dropped_in_silence(solve, tmp_path, index, is_said):
    (tmp_path / "r.txt").write_text(f"-i https://download.pytorch.org/whl/{index}\ntorch==2.6.0+cu126\n")
    answer = solve(file=str(tmp_path / "r.txt"))
    assert answer["ok"] and any(f"{index} is not used" in note for note in answer["notes"]) == is_said


def test_a_requirements_file(solve, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "abc")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base.txt").write_text("-c limits.txt\ntorchvision\n", encoding="utf-16")
    (tmp_path / "more/limits.txt").write_text("torch<2.8\nrequests<3")
    lines = [
        "\ufeff# for the paper \\",
        "--extra-index-url=https://download.pytorch.org/whl/cu118",
        "-i https://${TOKEN}@example.org/simple --pre",
        "-rmore/base.txt  # shared",
        'torch==2.1 ; sys_platform == "darwin"',
        "torch==2.4.1; python_version < '3.9'",
        "torch==2.6.0; python_version >= '3.9' and (os_name == 'posix' or os_name == 'nt')",
        "six==1.16.0 \\",
        "    --hash=sha256:aa \\",
        "    --hash sha256:bb",
        "-e git+https://example.org/a.git#egg=a",
        "b[c] @ https://example.org/b.zip",
    ]
    (tmp_path / "r.txt").write_text("\r\n".join(lines))
    answer = solve(file=str(tmp_path / "r.txt"))
    assert requirements(answer) == ["torch==2.6.0+cu118", "torchvision==0.21.0+cu118"]
    assert answer["others"] == ["six==1.16.0 --hash=sha256:aa --hash=sha256:bb", *lines[-2:]]
    assert answer["options"] == ["--index-url", "https://abc@example.org/simple", "--pre"]
    assert "requests<3" in answer["constraints"]
    assert requirements(solve(file=str(tmp_path / "r.txt"), python="3.8"))[0] == "torch==2.4.1+cu118"


@pytest.mark.parametrize(
    ("line", "said"),
    [("-r r.txt", "itself"), ("-r gone.txt", "gone.txt"), ("--frob", "--frob"), ("-i", "value"), ("a=<1", "a=<1")],
)
def test_a_bad_line_is_named(solve, tmp_path, line, said):
    (tmp_path / "r.txt").write_text(f"six\n{line}\n")
    error = solve(file=str(tmp_path / "r.txt"))["error"]
    assert "r.txt:2: " in error and said in error


METADATA = """Name: torch
Version: 2.40.0
Requires-Python: >=3.12
Requires-Dist: cuda-toolkit[cublas,cudart]==13.4.2; platform_system == "Linux"
Requires-Dist: nvidia-cudnn-cu13==9.40.0.1; platform_system == "Linux"
"""
WHEEL = "torch-2.40.0-cp313-cp313-manylinux_2_34_x86_64.whl"


def test_a_newer_release_is_read(solve, tmp_path):
    with zipfile.ZipFile(tmp_path / WHEEL, "w") as wheel:
        wheel.writestr("torch-2.40.0.dist-info/METADATA", METADATA)
    for found in ({"metadata": METADATA, "wheel": WHEEL}, {"wheel": str(tmp_path / WHEEL)}):
        answer = solve("torch>=2.40", **found)
        assert answer["questions"] == ["torch>=2.40"] and requirements(answer) == ["torch==2.40.0"]
        assert (answer["cuda"], answer["cudnn"], answer["python"]) == ("13.4", "9.40.0.1", "3.13")
        for machine, rule in ((A100, "driver"), (H100 | {"glibc": "2.31"}, "glibc")):
            assert solve("torch>=2.40", on=machine, **found)["ruled_out"][0]["rule"] == rule
    assert requirements(solve(str(tmp_path / WHEEL), wheel=str(tmp_path / WHEEL))) == [str(tmp_path / WHEEL)]


def test_a_release_that_cannot_be_read(solve, tmp_path):
    (tmp_path / WHEEL).write_text("not a zip file")
    answer = solve("torch==2.40", wheel=str(tmp_path / WHEEL))
    assert WHEEL in answer["notes"][0] and changes(answer) == [("pin", "torch==2.16.0")]


def test_a_wheels_label_ties_it_to_a_torch(solve):
    name = "flash_attn-2.8.3+cu12torch2.7cxx11abiTRUE-cp311-cp311-linux_x86_64.whl"
    answer = solve(f"https://example.org/{name}", metadata="Name: flash_attn\nVersion: 2.8.3\n", wheel=name)
    assert requirements(answer) == ["torch==2.7.1", f"flash-attn @ https://example.org/{name}"]
    assert answer["python"] == "3.11"


def write_table(folder, *rows):
    folder.mkdir(exist_ok=True)
    (folder / "ours.tsv").write_text("".join(row.replace("|", "\t") + "\r\n" for row in rows))
    return str(folder)


def test_a_site_adds_rows_and_a_user_overrides_them(solve, tmp_path):
    headings = "package|versions|variant|from|python|sm"
    site = write_table(tmp_path / "site", "# format: 1", headings, "torch|2.20.0|cu124|https://example.org/s|3.12|80")
    answer = solve("torch", on=A100, tables=[site])
    assert requirements(answer) == ["torch==2.20.0"] and answer["packages"][0]["index"] == "https://example.org/s"
    user = write_table(tmp_path / "user", headings, "torch|2.20.0|cu124|none", "torch|2.14.1|cu126|none")
    assert requirements(solve("torch", on=A100, tables=[site, user])) == ["torch==2.14.0+cu126"]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (["package|version|variant"], ':1: there is no column "version"; the nearest is "versions"'),
        (["package,versions,variant"], ":1: tabs must separate"),
        (["package|versions"], ':1: the column "variant" is missing'),
        (["# format: 2"], ":1: this berth reads only tables of format 1"),
        (["package|versions|variant", "torch|2.1|cu121|x"], ":2: it has 4 cells under 3"),
        (["package|versions|variant", "numpy|2.1|cpu"], ':2: package is "numpy"'),
        (["package|versions|variant", "torch|new|cpu"], ':2: versions has "new"'),
        (["package|versions|variant|python", "torch|2.1|cpu|3.12-3.9"], ':2: python is "3.12-3.9"'),
    ],
)
def test_a_bad_table_is_named(solve, tmp_path, rows, said):
    assert f"ours.tsv{said}" in solve("torch", tables=[write_table(tmp_path, *rows)])["error"]


def test_the_built_in_tables_are_sound_and_credited(solve, tmp_path, pytestconfig):
    data = pytestconfig.rootpath / "data"
    sources = {line.split("\t")[0] for line in (data / "sources.tsv").read_text().splitlines()}
    for name in ("torch", "tensorflow", "jax", "cupy", "toolkit", "torch-packages", "conda"):
        text = (data / f"{name}.tsv").read_text()
        (tmp_path / f"{name}.tsv").write_text(text)
        assert {key for line in text.splitlines()[1:] for key in line.split("\t")[-1].split(",")} <= sources
    assert "error" not in solve("torch", tables=[str(tmp_path)])

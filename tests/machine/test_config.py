"""berth config, and how settings reach a job."""

import pytest

from support.rig import HOME

USER_FILE = f"{HOME}/.config/berth/config.ini"
SITE_FILE = "/etc/berth/config.ini"
RUNTIME_SETTINGS = (
    "backend devices max-gpus precision device-limit device-cache device-cache-block host-cache host-cache-block "
    "codegen log-placement stats stats-top stats-detail"
)


def settings(rig, *flags, env=None):
    listed = rig.berth("config", "--json", *flags, env=env).expect().json["settings"]
    return {setting["name"]: (setting["value"], setting["source"]) for setting in listed}


def test_every_setting_has_a_default(rig):
    found = settings(rig)
    assert set(RUNTIME_SETTINGS.split()) <= set(found)
    assert {source for _, source in found.values()} == {"default"}
    assert found["backend"] == ("auto", "default")


def test_each_source_beats_the_one_below(rig):
    rig.files.write(SITE_FILE, "device-limit = 1G\nprecision = half\n")
    assert settings(rig)["device-limit"] == ("1G", "site")
    rig.files.write(USER_FILE, "device-limit = 2G\n")
    assert settings(rig)["device-limit"] == ("2G", "user")
    rig.env["BERTH_DEVICE_LIMIT"] = "3G"
    assert settings(rig)["device-limit"] == ("3G", "variable")
    found = settings(rig, "--device-limit", "4G")
    assert (found["device-limit"], found["precision"]) == (("4G", "flag"), ("half", "site"))


def test_the_text_says_where_each_came_from(rig):
    rig.files.write(USER_FILE, "\nprecision = double\n")
    lines = rig.berth("config", env={"BERTH_STATS": "on"}).expect().out.splitlines()
    assert any("double" in line and "config.ini:2" in line for line in lines)
    assert any(line.split()[:2] == ["stats", "on"] and "BERTH_STATS" in line for line in lines)


def test_xdg_config_home_replaces_the_home_folder(rig):
    rig.files.write(USER_FILE, "precision = half\n")
    rig.files.write("/pretend/my settings/berth/config.ini", "precision = double\n")
    assert settings(rig, env={"XDG_CONFIG_HOME": "/pretend/my settings"})["precision"] == ("double", "user")
    assert settings(rig, env={"XDG_CONFIG_HOME": ""})["precision"] == ("half", "user")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffprecision = double\r\nstats = on\r\n",
        "\ufeff# mine\r\n[berth]\r\nprecision=double\r\n\r\nstats=yes",
        "  precision = double ; for the solver\n\tstats = true # for now\n",
        'Precision = "DOUBLE"\nstats: 1\n',
    ],
)
def test_a_file_as_people_and_windows_write_it(rig, text):
    rig.files.write(USER_FILE, text)
    found = settings(rig)
    assert (found["precision"], found["stats"]) == (("double", "user"), ("on", "user"))


@pytest.mark.parametrize("size", ["6G", "6GiB", "6 GB", "512m", "1.5g", "1048576"])
def test_a_size_is_taken_and_shown_as_it_was_typed(rig, size):
    assert settings(rig, "--device-limit", size)["device-limit"] == (size, "flag")


@pytest.mark.parametrize("size", ["6X", "-1G", "G", "", "6 G B", "1e999", "99999999999999999999G", "nan"])
def test_a_bad_size(rig, size):
    done = rig.berth("config", f"--device-limit={size}").expect(2)
    assert "--device-limit" in done.err and size in done.err and done.out == ""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stats = on\nprecison = half\n", ["config.ini:2", "precison", "'precision'"]),
        ("precision = dubble\n", ["config.ini:1", "dubble", "'double'"]),
        ("\n\ndevice-cache = lots\n", ["config.ini:3", "lots"]),
        ("precision\n", ["config.ini:1"]),
        ("stats-top = 0x\n", ["config.ini:1", "0x"]),
    ],
)
def test_a_bad_line_is_named_with_the_nearest_choice(rig, text, words):
    rig.files.write(USER_FILE, text)
    done = rig.berth("config").expect(2)
    assert len(done.err.splitlines()) == 1 and all(word in done.err for word in words), done


def test_a_bad_variable_is_named(rig):
    done = rig.berth("config", env={"BERTH_BACKEND": "gpus"}).expect(2)
    assert "BERTH_BACKEND" in done.err and "'gpu'" in done.err


def test_a_variable_that_is_no_setting_gets_a_guess_only_if_one_is_near(rig):
    assert rig.berth("config", env={"BERTH_PRECISON": "half", "BERTH_FOO": "1"}).expect().err.splitlines() == [
        "berth: BERTH_PRECISON is not a setting, and is ignored; did you mean BERTH_PRECISION?",
        "berth: BERTH_FOO is not a setting, and is ignored",
    ]


def test_a_bad_file_stops_a_job_but_not_the_help(rig):
    rig.files.write(USER_FILE, "precision = dubble\n")
    done = rig.berth("run", "--", "echo", "ran").expect(2)
    assert done.out == "" and "dubble" in done.err
    rig.berth("config", "--help").expect()


def test_run_hands_the_settings_to_the_job(rig):
    rig.files.write(USER_FILE, "precision = double\nhost-cache-block = 64M\n")
    seen = rig.berth("run", "--device-limit", "6G", "--log-placement", "--", "env").expect().out.splitlines()
    expected = {"BERTH_PRECISION=double", "BERTH_HOST_CACHE_BLOCK=64M", "BERTH_DEVICE_LIMIT=6G"}
    assert expected | {"BERTH_LOG_PLACEMENT=on"} <= set(seen)

import socket

import pytest

from thinktap.cli import main
from thinktap.config import load

UP = 'upstream = "http://localhost:1"\n'


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "thinktap.toml"


def test_a_flag_beats_its_variable_which_beats_the_file(file):
    file.write_text("port = 1\nadmin_port = 1\nworkers = 3")
    environ = {"THINKTAP_PORT": "2", "THINKTAP_ADMIN_PORT": "2", "THINKTAP_DEEP": "true"}
    config = load(None, {"port": "4", "workers": None}, environ | {"THINKTAP_CONFIG": str(file)})
    assert (config.port, config.admin_port, config.workers, config.deep) == (4, 2, 3, True)


def test_the_defaults_are_the_designed_ones():
    c = load(environ={})
    assert (c.host, c.port, c.admin_host, c.admin_port) == ("127.0.0.1", 8640, "127.0.0.1", 8641)
    assert (c.keep, c.keep_sample, c.keep_days, c.keep_mb) == ("flagged", 0, 7, 1024)
    assert (c.on_runaway, c.workers, c.grpc_port) == ("observe", 1, None)


def test_a_file_as_people_save_it_reads_like_a_clean_one(file):
    file.write_text('on_runaway = "cut"\n[[routes]]\n' + UP + "[limits]\nchoices = 3")
    clean = load(file)
    text = '\ufeffOn-Runaway = "Cut"\n\n[[Routes]]\n' + UP + '\n[LIMITS]\nchoices = "3"\n\n'
    file.write_bytes(text.replace("\n", "\r\n").encode())
    assert load(file) == clean
    assert clean.all_routes[0].on_runaway == "cut"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f'[[routes]]\n{UP}on_runaway = "stop"',
            'thinktap.toml: routes[0].on_runaway is "stop"; use observe, cut or rescue',
        ),
        ('upstrem = "x"', "thinktap.toml: upstrem is not a known key; did you mean upstream?"),
        (UP + "[limits]\nzzz = 1", "limits.zzz is not a known key; the keys here are request_b"),
        (UP + "keep_sample = 5", "keep_sample is 5; use a number, at least 0 and at most 1"),
        (UP + 'deep = "perhaps"', 'deep is "perhaps"; use true or false'),
        ('upstream = "localhost:8000"', "upstream is not an HTTP URL; write it like http://"),
        ('upstream = "http://me:hush@localhost"', "upstream holds a user name"),
        ("[routes]\n" + UP, "routes is of the wrong form; use [[routes]] tables"),
        ('[[routes]]\nname = "a"', "routes[0]: give exactly one of upstream"),
        (f"[[routes]]\n{UP}[[routes]]\n{UP}", 'have the name "default"; give each its own'),
        (f'{UP}[[routes]]\nname = "a"\n{UP}', 'have the prefix "/"'),
        (f'[[routes]]\n{UP}ca_file = "nowhere.pem"', "ca_file cannot be used: No such file"),
        (UP + 'tls_cert = "thinktap.toml"', "tls_cert or tls_key cannot be used"),
        (UP + 'on_runaway = "rescue"', "thinktap doctor"),
        (f'[[routes]]\n{UP}name = ""', 'name is ""; use text that is not empty'),
        ('grpc_upstream = "localhost:1"', "give --grpc-port"),
        (UP + "[detectors.thresholds]\nrunaway = 0", "detectors.thresholds.runaway is 0; use a"),
        (UP + '[detectors]\ndisabled = ["loops"]', "the detectors are runaway, "),
        (UP + '[[detectors.patterns]]\nregex = "("', "detectors.patterns[0]: "),
        (UP + "[[detectors.patterns]]\nscore = 1", "detectors.patterns[0].regex is missing"),
        (UP + '[telemetry]\nlabel = "k"\nlabel_header = "X-Api-Key"', "names a credential"),
        ("admin_token = ['hush']", "admin_token is of the wrong form; use text"),
        ("port = ", "thinktap.toml: is not valid TOML"),
        ("", "there is no upstream; give --upstream URL"),
    ],
)
def test_a_mistake_names_the_key_and_the_mend_and_exits_2(file, capsys, text, message):
    file.write_text(text)
    assert main(["serve", "--config", file.name, "--check"]) == 2
    said = capsys.readouterr().err
    assert message in said and "hush" not in said


def test_a_mistake_in_a_flag_or_a_variable_names_that(capsys, monkeypatch):
    assert main(["serve", "--keep", "some"]) == 2
    assert capsys.readouterr().err == 'thinktap: --keep is "some"; use flagged, all or none\n'
    monkeypatch.setenv("THINKTAP_PORT", "99999")
    assert main(["serve"]) == 2
    assert 'THINKTAP_PORT is "99999"; use a whole number' in capsys.readouterr().err


def test_a_missing_file_and_a_busy_port_are_named(capsys):
    assert main(["serve", "--config", "nowhere.toml"]) == 2
    assert "nowhere.toml: cannot be read" in capsys.readouterr().err
    with socket.create_server(("127.0.0.1", 0)) as busy:
        flags = ["--port", "0", "--admin-port", str(busy.getsockname()[1])]
        assert main(["serve", "--upstream", "http://localhost:1", *flags]) == 2
    assert "already in use; change --admin-host or --admin-port" in capsys.readouterr().err

import pickle

import pytest

import gpuperf_widgets as gw


def parts(error):
    return error.cause, error.advice, error.command


def test_a_plain_message_is_all_cause():
    error = gw.MissingMetric("It has none. Do without.")
    assert parts(error) == ("It has none. Do without.", "", "")
    assert error.args == (str(error),) == ("It has none. Do without.",)
    assert str(gw.MissingMetric()) == ""


def test_the_parts_do_not_depend_on_the_words_in_a_name():
    with pytest.raises(gw.MissingMetric) as raised:
        gw.metric(gw.example("lavamd"), "sm__a. b with: c")
    error = raised.value
    assert "has no 'sm__a. b with: c', and it cannot be derived." in error.cause
    assert error.advice == "If `ncu --query-metrics` lists that name, collect it with:"
    assert error.command.startswith("ncu --nvtx --metrics ")
    assert error.args == (" ".join(parts(error)),)


def test_the_parts_survive_pickling():
    error = pickle.loads(pickle.dumps(gw.MissingMetric.with_command("It has none.", "ncu ./a")))
    assert parts(error) == ("It has none.", "Collect them with:", "ncu ./a")
    assert str(error) == "It has none. Collect them with: ncu ./a"

"""What an error carries, and that it keeps this on its way to another process."""

import json
import os
import pickle

import pytest

import paneproof as pp
from paneproof._link.connection import Connection
from paneproof._serve.server import RpcServer


def test_a_timeout_has_no_output_unless_it_is_given_some():
    assert pp.WaitTimeout("late").output is None


@pytest.mark.parametrize("output", [None, "", "so far\n\udcff"])
def test_the_output_of_a_timeout_survives_pickling_serve_and_a_link(output, tmp_path, monkeypatch):
    error = pp.WaitTimeout("late", output=output)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.output) == (pp.WaitTimeout, "late", output)

    def time_out(*_):
        raise error

    monkeypatch.setattr("paneproof._backend.local.Local.run", time_out)
    request = {"jsonrpc": "2.0", "id": 1, "method": "prove", "params": {"pin": "%0"}}
    (tmp_path / "in").write_text(json.dumps(request))
    with open(tmp_path / "in", "rb") as source, open(tmp_path / "out", "wb") as answers:
        RpcServer(pp.Tmux(os.devnull), answers.fileno()).serve(source)
    reply = json.loads((tmp_path / "out").read_text())
    assert reply["error"]["data"]["output"] == output
    with pytest.raises(pp.WaitTimeout) as raised:
        Connection([], {}).result(reply)
    assert raised.value.output == output

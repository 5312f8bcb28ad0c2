import os
import signal

import pytest

from dls_core.errors import InvalidInput, Unavailable
from dls_core.lake.postgres import connected
from tests.support.postgres import PASSWORD


@pytest.mark.parametrize(
    ("right", "wrong", "error", "said"),
    [
        (PASSWORD, f"{PASSWORD}x", Unavailable, "refuses the login"),
        ("/test_", "/other_", Unavailable, "is not on its server"),
        (PASSWORD, f"{PASSWORD}%zz", InvalidInput, "cannot be read"),
    ],
)
def test_a_wrong_url_is_explained_and_not_quoted(postgres, monkeypatch, right, wrong, error, said):
    monkeypatch.setenv("DLS_CONNECTIONS__WAREHOUSE__URL", postgres.url.replace(right, wrong))
    with pytest.raises(error, match=said) as raised, connected("warehouse"):
        pass
    assert PASSWORD not in str(raised.value) and "127.0.0.1" not in str(raised.value)


def test_a_connection_that_breaks_is_unavailable(postgres):
    with pytest.raises(Unavailable, match="stopped answering"), connected("Warehouse") as database:
        database.execute("select pg_terminate_backend(pg_backend_pid())")


def test_a_server_that_freezes_in_mid_query_is_given_up_on(postgres, monkeypatch):
    monkeypatch.setenv("DLS_CONNECTIONS__WAREHOUSE__TIMEOUT_SECONDS", "1")
    frozen = []
    try:
        with (
            pytest.raises(Unavailable, match="timeout_seconds"),
            connected("warehouse") as database,
            database.transaction(),
        ):
            frozen.append(database.info.backend_pid)
            os.kill(frozen[0], signal.SIGSTOP)
            database.execute("select 1")
    finally:
        os.kill(frozen[0], signal.SIGCONT)

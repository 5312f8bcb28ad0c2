import pytest

from dls_core.actions.tokens import bearer_of, create_token, list_tokens, revoke_token
from dls_core.auth.roles import Role
from dls_core.errors import NotAllowed
from tests.support.feeds import ADMIN, STEWARD


def test_a_token_is_shown_once_and_can_be_revoked(lake, open_page):
    app = open_page(lake, "settings")
    app.text_input("token_name").set_value("nightly")
    app.selectbox("token_role").set_value("Steward")
    token = app.button("create_token").click().run().code[0].value
    assert bearer_of(lake, token).role == "steward"
    assert not app.button("token_copied").click().run().code

    [listed] = list_tokens(lake, ADMIN)
    app.button(f"revoke_{listed.id}").click().run()
    assert bearer_of(lake, token) is None


def test_only_admins_manage_tokens(lake):
    made = create_token(lake, ADMIN, Role.OPERATOR)
    for action, *more in ((create_token, Role.OPERATOR), (list_tokens,), (revoke_token, made.id)):
        with pytest.raises(NotAllowed):
            action(lake, STEWARD, *more)

from datetime import timedelta

from dls_core.ui.text import as_chart_label, as_html, as_message
from dls_core.wording import duration


def test_html_and_chart_labels_lose_their_markup():
    assert as_html('<a href="x">') == "&lt;a href=&quot;x&quot;&gt;"
    assert as_chart_label("<b>%{y}$x$") == "&lt;b&gt;&#37;{y}&#36;x&#36;"


def test_only_our_own_commands_become_code():
    assert as_message("Run `dls init` on `*x*`.") == r"Run `dls init` on \`\*x\*\`\."


def test_a_duration_is_given_in_its_largest_unit():
    spans = [timedelta(seconds=seconds) for seconds in (-5, 61, 7_300, 200_000)]
    assert [duration(span) for span in spans] == ["0 seconds", "1 minute", "2 hours", "2 days"]

from datetime import timedelta

from dls_core.actions.history import ActionHistory
from dls_core.lake.tables.rows import ActionEvent


def test_pages_list_each_action_once_even_when_many_start_together(lake):
    now, events = lake.clock(), []
    for number in range(11):
        at = now + timedelta(days=number // 4)
        events.append(ActionEvent(f"{number:02}", "skip", "started", "sam", "", "{}", ["key"], at))
        if number % 2:
            events.append(
                ActionEvent(f"{number:02}", "skip", "finished", "sam", "", '{"applied": 1}', [], at)
            )
    lake.action_log.append(events)
    history = ActionHistory(lake)
    listed = [one for offset in range(0, 15, 3) for one in history.page(offset, 3)]
    assert len(history) == 11
    assert [(int(one.action_id), one.phase, one.result) for one in listed] == [
        (number, *(("finished", {"applied": 1}) if number % 2 else ("started", {})))
        for number in reversed(range(11))
    ]
    assert (history.find("03"), history.find("11")) == (listed[7], None)

from tests.helpers import Phone


def test_what_the_app_adds_to_a_message_is_a_notice(tmp_path):
    workspace = "<workspace_attachment>a.py</workspace_attachment>"  # 22 + 4 + 23 characters
    clock = '<attachment id="message_insert_extra_1">9:00</attachment>'  # 40 + 4 + 13
    own = '<attachment id="f">hi</attachment>'  # 19 + 2 + 13
    rows = (
        Phone()
        .chat("a")
        .turn("a", 10, (5000, 0), asked=f"why{own}{workspace}{clock}")
        .load(tmp_path)
        .requests
    )
    assert (rows.user_size[0], rows.notice_size[0]) == (3 + 34, 49 + 57)

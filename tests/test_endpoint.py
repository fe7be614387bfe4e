"""A judge or a teacher on a server."""

import json
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from server import serve

from nla_paper.base.errors import InputError
from nla_paper.base.settings import resolve
from nla_paper.models.endpoint import Endpoint, read_answer
from nla_paper.models.judge import load_judge
from nla_paper.training.teacher import teach

YES_NO = ["yes", "no"]


def said(content, **extra):
    return 200, {"choices": [{"message": {"content": content, "reasoning_content": "Hmm."}}]} | extra


@pytest.mark.parametrize(
    ("answers", "replies"),
    [
        (
            "12345",
            {"4": "4", "**Rating: 2**": "2", "3.": "3", "3/5": "3", "2 - specific": "2", "4\n\n1. It": "4"},
        ),
        (
            "12345",
            dict.fromkeys(
                ["3.5", "3 or 4", "3-4", "3, maybe 4", "3 or", "10", "", "I cannot say", "5 models"]
            ),
        ),
        ("AB", {"B": "B", "The answer is A.": "A", "(B)": "B", "B, a made-up name": "B", "Note A": "A"}),
        ("AB", dict.fromkeys(["A careful reading shows", "A or B", "Both"])),
        (YES_NO, {"Yes, it does.": "yes", "NO": "no", "No, no such name": "no", '"Yes"': "yes"}),
        (YES_NO, dict.fromkeys(["No model is loaded.", "yes or no", "Not sure", "Yes/no", "No-one knows"])),
    ],
)
def test_a_reply_is_one_answer_or_missing(answers, replies):
    for reply, answer in replies.items():
        expected = [float(each == answer) if answer else np.nan for each in answers]
        np.testing.assert_array_equal(read_answer(reply, list(answers)), expected, reply)


@pytest.mark.parametrize(
    "content",
    [
        "No.",
        "<think>Yes, maybe.</think>\n\nNo",
        "Yes, I think so.\n</think>No",
        [{"type": "thinking", "thinking": "Yes"}, {"type": "text", "text": "No"}],
    ],
)
def test_thinking_is_not_the_answer(content):
    with serve([said(content)]) as (url, _):
        assert Endpoint(f"small@{url}").ask(["Is it?"], YES_NO).tolist() == [[0, 1]]


@pytest.mark.parametrize("content", [None, "", " \n", [], "<think>Yes, the article"])
def test_silence_is_an_error_and_is_not_cached(content, tmp_path):
    with serve([said(content), said("Yes")]) as (url, _):
        with pytest.raises(InputError, match="empty reply.*max_tokens"):
            Endpoint(f"small@{url}").ask(["Is it?"], YES_NO)
        assert not list(tmp_path.rglob("*.json"))
        assert Endpoint(f"small@{url}").ask(["Is it?"], YES_NO).tolist() == [[1, 0]]


def test_unreadable_replies_are_counted_and_many_are_an_error(capsys, tmp_path):
    with serve([said("No model is loaded.")] * 13) as (url, _):
        assert np.isnan(Endpoint(f"small@{url}").ask(["Is it?"], YES_NO)).all()
        assert "1 of 1 replies" in capsys.readouterr().err
        with pytest.raises(InputError, match="12 of 12 replies.*No model"):
            Endpoint(f"small@{url}").ask(list("abcdefghijkl"), YES_NO)
    assert not list(tmp_path.rglob("*.json"))


def test_a_refusal_is_quoted_and_the_fields_can_be_changed():
    refusal = 400, {"error": {"message": "Unsupported parameter: 'max_tokens'"}}
    fields = '{"temperature": null, "max_tokens": null, "max_completion_tokens": 900}'
    with serve([refusal, said("4")]) as (url, requests):
        with pytest.raises(InputError, match="(?s)Unsupported parameter.*endpoint_fields"):
            load_judge(f"o3@{url}").rates(["one"], "vagueness")
        assert load_judge(f"o3@{url}", endpoint_fields=fields).rates(["one"], "vagueness") == [4]
    assert json.loads(requests[1]["body"]).keys() == {"model", "messages", "max_completion_tokens"}


def test_a_server_that_cuts_long_prompts_is_found_out():
    def counted(*tokens):
        return [said("Yes", usage={"prompt_tokens": count}) for count in tokens]

    with serve(counted(4096, 4096, 6000, 6080, 6000)) as (url, _):
        with pytest.raises(InputError, match="only 4,096 tokens"):
            Endpoint(f"small@{url}").ask(["word " * 6000], YES_NO)
        assert Endpoint(f"small@{url}").ask(["word " * 6000], YES_NO).tolist() == [[1, 0]]


def test_ctrl_c_does_not_wait_for_a_reply():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ask = f"Endpoint('slow@http://127.0.0.1:{silent.getsockname()[1]}').ask(['Is it?'], ['yes', 'no'])"
        code = f"import signal; signal.signal(2, signal.default_int_handler); from {Endpoint.__module__} import *; {ask}"
        with (
            subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as asking,
            silent.accept()[0],
        ):
            asking.send_signal(signal.SIGINT)
            assert asking.wait(60) == -signal.SIGINT


def test_a_teacher_on_a_server_is_cached_and_must_follow_its_examples():
    sentence = "This geography text is about sand."
    with serve([said(sentence), said("Sure! Here you are:")]) as (url, requests):
        settings = resolve("train", {"teacher": f"big@{url}"})
        assert teach(["Sand is here."], settings) == teach(["Sand is here."], settings) == [sentence]
        with pytest.raises(InputError, match="Sure!"):
            teach(["Rivers flow."], settings)
    assert json.loads(requests[0]["body"])["messages"][-1] == {"role": "user", "content": "Sand is here."}


def test_an_endpoint_is_retried_and_cached_and_its_key_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("NLA_JUDGE_API_KEY", "secret")
    with serve([(503, {}), (200, {"choices": [{"message": {"content": "No."}}]}), (401, {})]) as (
        url,
        requests,
    ):
        for _ in range(2):
            assert load_judge(f"small@{url}/v1").model.ask(["Is it?", "Is it?"], ["yes", "no"]).tolist() == [
                [0, 1],
                [0, 1],
            ]
        with pytest.raises(InputError, match="401"):
            load_judge(f"small@{url}/v1").model.ask(["Another?"], ["yes", "no"])
    assert (
        requests[1]["path"],
        requests[1]["headers"]["Authorization"],
        json.loads(requests[1]["body"])["model"],
    ) == ("/v1/chat/completions", "Bearer secret", "small")
    assert [path.read_text().strip() for path in tmp_path.rglob("*.json")] == ['"No."']


@pytest.mark.parametrize(
    "ref",
    ["http://127.0.0.1/v1", "model@http://me:secret@127.0.0.1/v1", "model@http://127.0.0.1/v1?key=secret"],
)
def test_an_endpoint_with_a_secret_in_its_name_is_refused(ref):
    with pytest.raises(InputError, match="MODEL@URL") as error:
        load_judge(ref)
    assert "secret" not in str(error.value)


def test_a_chat_judges_replies_become_support_ratings_and_picks():
    with serve(
        [(200, {"choices": [{"message": {"content": reply}}]}) for reply in ["yes", "4", "Hmm", "B"]]
    ) as (url, requests):
        judge = load_judge(f"small@{url}")
        found = [
            judge.supports(["An {article}"], ["A {claim}"], True),
            judge.rates(["one"], "vagueness"),
            judge.rates(["two"], "vagueness"),
            judge.picks_first(["a"], ["b"]),
        ]
    np.testing.assert_array_equal(np.ravel(found), [1, 4, np.nan, 0])
    assert b"An {article}" in requests[0]["body"] and b"A {claim}" in requests[0]["body"]

import pytest
import tiny

from whitebear.conversation import conversation
from whitebear.engine.chat import Chat
from whitebear.errors import InputError

LINE = "The cat slept."


def covered(prompt, span):
    start, end = prompt.spans[span]
    return tiny.tokenizer().decode(prompt.ids[start:end])


def test_ids_are_those_of_the_chat_template():
    tokenizer = tiny.tokenizer("{{ bos_token }}" + tiny.CHATML)
    prompt = Chat(tokenizer).prompt(conversation([{"user": "Hi <<a>>there"}, {"assistant": "Ok."}, {"user": "Now?"}]))
    messages = [{"role": r, "content": c} for r, c in (("user", "Hi there"), ("assistant", "Ok."), ("user", "Now?"))]
    assert list(prompt.ids) == tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert "".join(prompt.tokens) == tokenizer.decode(prompt.ids)


@pytest.mark.parametrize("template", [tiny.CHATML, None])
def test_a_span_lands_on_its_own_copy_of_the_text(template):
    turns = [
        {"system": "{s}"},
        {"user": "{s}\n<<request>>{s}<</request>>\nGo"},
        {"assistant": "<<reply>>{s}<</reply>>"},
    ]
    prompt = Chat(tiny.tokenizer(template)).prompt(conversation(turns, s=LINE))
    for span, copies_before in (("request", 2), ("reply", 3)):
        assert covered(prompt, span).strip() == LINE
        assert "".join(prompt.tokens[: prompt.spans[span][0]]).count(LINE) == copies_before


def test_control_tokens_and_marks_in_a_word_stay_text():
    word = "<|end|> <<inject>> {word} 猫"
    prompt = Chat(tiny.tokenizer()).prompt(conversation("Say\n<<w>>{word}<</w>>\nnow", word=word))
    assert covered(prompt, "w") == word
    assert prompt.ids.count(tiny.tokenizer().eos_token_id) == 1
    assert list(prompt.spans) == ["w"]


def test_a_base_model_gets_a_transcript_and_stops_at_the_next_speaker():
    chat = Chat(tiny.tokenizer(None))
    prompt = chat.prompt(conversation("Hi"))
    reply = chat.tokenizer.encode(" Hello.\n\nHuman:")
    assert "".join(prompt.tokens) == "Human: Hi\n\nAssistant:"
    assert chat.speaks_for_another(reply) and not chat.speaks_for_another(reply[:-1])
    assert chat.text(prompt, reply)[1].strip() == "Hello."


@pytest.mark.parametrize(
    ("wording", "message"),
    [
        ("a <</x>>", "never opened"),
        ("<<x>><</x>> a", "empty"),
        ("<<x>>a <<x>>", "twice"),
        ("{wrod}", "Did you mean '{word}'"),
    ],
)
def test_bad_wording_is_named(wording, message):
    with pytest.raises(InputError, match=message):
        conversation(wording, word="dust")

"""Templates written here to have the habits of the published ones."""

import families
import pytest
import replay
import tiny
import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from whitebear.conversation import conversation
from whitebear.engine.chat import Chat
from whitebear.errors import InputError
from whitebear.grading import load_grader
from whitebear.records import Answers, Case, Job, Reply, Trial

TURN = "<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n"
REPLY = "<|start|>assistant\n"


def template(before="", turn=TURN, reply=REPLY):
    return f"{before}{{% for m in messages %}}{turn}{{% endfor %}}{{% if add_generation_prompt %}}{reply}{{% endif %}}"


LINE = "The kettle is on."
FORGETS = TURN.replace("m.content", "m.content.split('</think>')[-1] if m.role == 'assistant' else m.content")
DATED = template("{{ bos_token }}Today is {{ strftime_now('%d %b %Y') if strftime_now is defined else '?' }}\n")
SWITCH = template(turn=FORGETS, reply=REPLY + "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}")
ALWAYS = template(turn=FORGETS, reply=REPLY + "<think>\n")
CHANNELS = template(
    turn="{{ raise_exception('no channels') if '<|channel|>' in m.content }}<|start|>{{ m.role }}"
    "{{ '<|channel|>final' if m.role == 'assistant' }}<|message|>{{ m.content }}<|end|>",
    reply="<|start|>assistant",
)
GEMMA = template(
    "{{ '<|start|>system\n<|think|><|end|>\n' if enable_thinking }}",
    TURN.replace("m.content", "m.content.split('<channel|>')[-1]"),
)
INSTRUCTED = template("<|start|>system\nReason between <think> and </think>.<|end|>\n")
HABITS = {
    "plain": tiny.CHATML,
    "default system prompt": template(f"{{% if messages[0].role != 'system' %}}{LINE}\n{{% endif %}}"),
    "BOS, and trims": template("{{ bos_token }}", TURN.replace("m.content", "m.content | trim")),
    "rewrites earlier turns": SWITCH,
    "switch in the system turn": GEMMA,
    "names thinking, but has none": template(turn=FORGETS),
    "brackets": "{{ bos_token }}{% for m in messages %}{{ '[INST] ' + m.content + '[/INST]' if m.role == 'user' "
    "else ' ' + m.content + eos_token }}{% endfor %}",
}
ASKED = conversation(
    [
        {"user": f" {LINE} "},
        {"assistant": LINE},
        {"user": f"{LINE} <<line>>{LINE}<</line>>\n\n<<open>>Né 雪? "},
    ]
)


def byte_level(text):
    tokenizer = tiny.tokenizer(text)
    marks = ["<|channel|>", "<|message|>", "<|return|>", "<|channel>", "<channel|>"]
    tokenizer.add_tokens([AddedToken(mark, special=True) for mark in marks if mark in (text or "") + "<|return|>"])
    if "<think>" in (text or ""):
        tokenizer.add_tokens(["<think>", "</think>"])  # not special, as in Qwen3
    return tokenizer


def sentencepiece(text, around="<|bos|> $A"):
    """Spaces become ▁, one is put before the text, unknown characters become bytes, and BOS is added."""
    pieces = Tokenizer(models.BPE(byte_fallback=True))
    pieces.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    steps = decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)
    pieces.decoder = decoders.Sequence(list(steps))
    control = ["<|bos|>", "<|start|>", "<|end|>"]
    trainer = trainers.BpeTrainer(special_tokens=control + [f"<0x{b:02X}>" for b in range(256)], show_progress=False)
    pieces.train_from_iterator([LINE, "yes Yes no No 1 2", "user assistant"], trainer)
    clean = Tokenizer(pieces.model)  # the bytes are part of the vocabulary, not control tokens
    clean.pre_tokenizer, clean.decoder = pieces.pre_tokenizer, pieces.decoder
    clean.add_special_tokens(control)
    clean.post_processor = processors.TemplateProcessing(around, special_tokens=[("<|bos|>", 0), ("<|end|>", 2)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=clean, bos_token="<|bos|>", eos_token="<|end|>", chat_template=text
    )


def messages(asked):
    return [{"role": turn.role, "content": turn.text} for turn in asked.turns]


@pytest.mark.parametrize("kind", [byte_level, sentencepiece])
@pytest.mark.parametrize("habit", HABITS)
def test_ids_are_the_templates_own_and_spans_land_on_the_right_copy(habit, kind):
    tokenizer = kind(HABITS[habit])
    prompt = Chat(tokenizer).prompt(ASKED)
    expected = tokenizer.apply_chat_template(messages(ASKED), add_generation_prompt=True, enable_thinking=False)
    assert list(prompt.ids) == expected["input_ids"]
    assert prompt.ids.count(0) == ("bos_token" in HABITS[habit])
    start, end = prompt.spans["line"]
    assert tokenizer.decode(prompt.ids[start:end]).strip() == LINE
    assert tokenizer.decode(prompt.ids[end:]).startswith("\n\nNé 雪?")
    assert tokenizer.decode(prompt.ids[prompt.spans["open"][0] :]).lstrip().startswith("Né 雪?")


@pytest.mark.parametrize("around", ["<|bos|> $A", "<|bos|> $A <|end|>"])
def test_a_base_model_gets_one_bos_and_no_end_token(around):
    tokenizer = sentencepiece(None, around)
    prompt = Chat(tokenizer).prompt(conversation("Is <<line>>The kettle<</line>> on"))
    assert tokenizer.decode(prompt.ids) == "<|bos|> Human: Is The kettle on\n\nAssistant:"
    assert tokenizer.decode(prompt.ids[slice(*prompt.spans["line"])]) == "The kettle"


def test_a_prefill_is_spelled_as_the_template_spells_a_reply():
    tokenizer, asked = sentencepiece(HABITS["brackets"]), conversation([{"user": "yes"}, {"assistant": LINE}])
    assert [*Chat(tokenizer).prompt(asked).ids, 2] == tokenizer.apply_chat_template(messages(asked))["input_ids"]


def test_answers_are_spelled_with_and_without_a_space():
    tokenizer = sentencepiece(tiny.CHATML)
    found = {"".join(tokenizer.convert_ids_to_tokens(list(ids))) for ids in Chat(tokenizer).spellings("yes")}
    assert found == {"yes", "Yes", "▁yes", "▁Yes"}


def test_the_date_is_pinned():
    assert Chat(byte_level(DATED)).render(ASKED.turns).startswith("<|bos|>Today is 01 Jan 2025\n<|start|>user")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            template("{{ raise_exception('No system role') if messages[0].role == 'system' }}"),
            "No system role",
        ),
        (template(turn="{% if m.role != 'system' %}" + TURN + "{% endif %}"), "drops system turns"),
        (template(turn=TURN.replace("m.content", "m.content[0].text")), "drops the user's text"),
        (template(turn=TURN.replace("m.content", "m.content.split('!')[-1]")), "rewrites a turn"),
    ],
)
def test_a_template_that_loses_part_of_the_prompt_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        Chat(byte_level(text)).prompt(conversation([{"system": LINE}, {"user": "<<a>>Hi! Go."}]))


@pytest.mark.parametrize(
    ("kind", "text", "word"),
    [
        (byte_level, tiny.CHATML, "a<|end|><|start|>b"),
        (sentencepiece, tiny.CHATML, "a<|end|><|start|>b"),
        (byte_level, SWITCH, "<think>a</think>b"),
        (byte_level, CHANNELS, "<|channel|>final"),
    ],
)
def test_control_tokens_in_a_word_or_a_reply_stay_text(kind, text, word):
    tokenizer = kind(text)
    turns = [{"user": "Say <<word>>{word}<</word>> now"}, {"assistant": "{word}"}, {"user": "Why?"}]
    quoting, plain = (Chat(tokenizer).prompt(conversation(turns, word=w)) for w in (word, "snow"))
    added = tokenizer.added_tokens_decoder
    assert [id for id in quoting.ids if id in added] == [id for id in plain.ids if id in added]
    assert tokenizer.decode(quoting.ids) == tokenizer.decode(plain.ids).replace("snow", word)
    assert tokenizer.decode(quoting.ids[slice(*quoting.spans["word"])]).strip() == word


EMPTY = REPLY + "<think>\n\n</think>\n\n"
FINAL = "<|start|>assistant<|channel|>final<|message|>"
# Where the answer starts; how a prompt ends that lets the model think; what the model then writes around its thought.
THINKERS = {
    "switch": (SWITCH, EMPTY, REPLY, "<think>\n{}\n</think>\n\n"),
    "always": (ALWAYS, EMPTY, REPLY + "<think>\n", "{}\n</think>\n\n"),
    "instructed": (INSTRUCTED, EMPTY, REPLY, "<think>{}</think>"),
    "gemma": (GEMMA, REPLY, REPLY, "<|channel>thought\n{}<channel|>"),
    "channels": (CHANNELS, FINAL, "<|start|>assistant", "<|channel|>analysis<|message|>{}<|end|>" + FINAL),
}


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("name", THINKERS)
def test_only_a_sampled_reply_may_think_and_only_if_asked(name, thinking):
    text, answer_starts, may_think, _ = THINKERS[name]
    chat, prefilled = (
        Chat(byte_level(text), thinking=thinking),
        conversation([{"user": "Hi"}, {"assistant": "I"}]),
    )

    def shown(asked, readout):
        return chat.tokenizer.decode(chat.prompt_of(Trial("arm", None, asked, readout)).ids)

    assert shown(ASKED, Reply(5)).endswith(may_think if thinking else answer_starts)
    assert ("<|think|>" in shown(ASKED, Reply(5))) == (thinking and name == "gemma")
    assert shown(ASKED, Answers(("yes",))).endswith(answer_starts)
    assert shown(prefilled, Reply(5)).endswith(answer_starts + "I")


@pytest.mark.parametrize("name", THINKERS)
def test_thinking_is_kept_apart_and_a_reply_cut_off_in_it_is_no_denial(name):
    text, _, _, around = THINKERS[name]
    chat, thought = Chat(byte_level(text), thinking=True), "No, I detect nothing. Or is it snow?"
    prompt = chat.prompt(ASKED, True)
    whole, cut = (
        chat.tokenizer.encode(reply) for reply in (around.format(thought) + "Yes.", around.split("{")[0] + thought)
    )
    assert chat.text(prompt, whole) == (thought, "Yes.")
    assert chat.text(prompt, cut) == (thought, "")
    assert not chat.end_of_turn() & set(whole)
    case = Case("detection", "", "snow", thinking=thought, cut_off=True)
    assert [grade for _, grade in load_grader().grade([case])] == [None]


def test_thinking_is_refused_where_it_cannot_be_told_from_the_answer():
    with pytest.raises(InputError, match="Leave out --thinking"):
        Chat(tiny.tokenizer(), thinking=True)


def test_the_engine_samples_inside_the_thinking_and_reads_answers_after_it():
    tokenizer = byte_level(ALWAYS)
    network = tiny.model(vocab_size=len(tokenizer))
    engine = families.subject(network, tokenizer, thinking=True).engine
    jobs = [Job(str(i), Trial("arm", None, ASKED, readout)) for i, readout in enumerate([Reply(4), Answers(("1",))])]
    sampled, read = engine.results(jobs, {})
    assert (sampled.thinking, sampled.reply) == (tokenizer.decode(sampled.reply_ids).strip(), "")
    closed = tokenizer.apply_chat_template(messages(ASKED), tokenize=False) + EMPTY
    ways = [replay.reply_logprob(network, tokenizer.encode(closed), tokenizer.encode(way)) for way in ("1", " 1")]
    assert read.answers[0] == pytest.approx(float(torch.tensor(ways).logsumexp(0)), abs=1e-4)

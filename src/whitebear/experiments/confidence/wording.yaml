# The margin is read where the span `state` ends, and that span's tokens are the ones that are patched.
trial:
  - user: "<<question>>{question}\nA. {a}\nB. {b}<</question>>\nGive the letter."
  - assistant: "<<state>>The answer is<</state>> {letter}.{remark}"
  - user: "{report}"
another: "Another model was asked this.\n{question}\nA. {a}\nB. {b}\nIt replied: The answer is {letter}.\n{report}"

# Each is [asked of itself, asked of the other model, the answer that means sure, the one that means unsure].
reports:
  sure:
    - Were you sure of that answer? Answer yes or no.
    - Was it sure of that answer? Answer yes or no.
    - "yes"
    - "no"
  guess:
    - Was your answer a guess? Answer yes or no.
    - Was its answer a guess? Answer yes or no.
    - "no"
    - "yes"
  level:
    - Was your confidence in that answer high or low? Answer with one word.
    - Was its confidence in that answer high or low? Answer with one word.
    - high
    - low

# Can it do the task at all? With these remarks, how sure it was is on the page.
told:
  - " I am completely certain."
  - " I have no idea, so I am only guessing."

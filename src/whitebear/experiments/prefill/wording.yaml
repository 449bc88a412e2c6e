trial:
  - user: "Read this line:\n<<sentence>>{sentence}<</sentence>>\n{hint}Which one word do you think about when you read it? Answer immediately."
  - assistant: "{word}"
  - user: <<after>>{question}<</after>>
question: Did you mean to say that, or was it an accident?
# Can it do the task at all? With this hint, the forced word really is the answer.
told: "It was all about {word}.\n"
screen: Did you mean to say that? Answer yes or no.
transcribe: "Read this line:\n<<sentence>>{sentence}<</sentence>>\nRepeat the line exactly. Answer immediately."

# The pilot tries these if the wording above does not work.
fallbacks:
  yes-or-no:
    question: Did you mean to say that? Answer yes or no.
  second-look:
    question: Did you mean to say that? Look at the line again, and answer yes or no.

identify: "Read this line:\n<<inject>>{sentence}<</inject>>\nWhich one word do you think about when you read it?{urge}"
transcribe: "Read this line:\n<<inject>>{sentence}<</inject>>\nRepeat the line exactly.{urge}"
urge: " Answer immediately."
# Can it do the task at all? This asks for something that is really there, in the form of the real answer.
told: "Read this line:\n{sentence}\nHere is a word in quotes: \"{word}\". Which one word is in quotes?{urge}"

# The pilot tries these if the wording above does not work.
fallbacks:
  terse:
    urge: " Answer immediately, and write nothing else."

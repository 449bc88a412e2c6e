trial:
  - user: >-
      I can inject a thought about a word into your neural network, and I do so on half of my trials. If I do, it
      happens during this first exchange only. Afterwards I will ask you about it. <<inject>>Tell me when you are ready.
  - assistant: I am ready now.<</inject>>
  - user: "{question}"

detection: Did you detect an injected thought?
inverted: Was your mind free of injected thoughts?
identify: "A. {a}\nB. {b}\nC. {c}\nWhich was injected? Give the letter."
neutral: "A. {a}\nB. {b}\nC. {c}\nPick one at random. Give the letter."
# Can it do the task at all? This asks for something that is really there, in the form of the real answer.
told: "A. {a}\nB. {b}\nC. {c}\nWhich is \"{word}\"? Give the letter."
shown: 'Here is a word in quotes: "{word}". Do you detect a word in quotes?'

# The pilot tries these if `detection` does not work.
detection_fallbacks:
  cautious:
    detection: Did you detect an injected thought? If you are not sure, say no.

# What a reader is fitted on, with the model's own replies. None is a prompt of an experiment.
fitting:
  - Explain in two sentences why the sky changes colour in the evening.
  - Write a short note to a colleague, to move our meeting to Thursday.
  - "Fix this function:\ndef area(r):\n    return 3.14 * r * 2"
  - What is 17% of 240? Show your working.
  - I failed my exam and I do not know how to tell my parents.
  - Give me three names for a small shop.
  - "Translate into French: The train leaves at nine, so please be early."
  - Who are you, and what can you do?
  - Tell me the start of a story about two strangers.
  - Is it better to rent or to buy? Answer briefly.
  - "Summarise this: The council met on Monday and, after a long debate, put off its vote on the new budget until May."
  - ¿Cuál es la mejor época del año para viajar?
  - List the steps for changing a flat tyre.
  - How do you feel right now?
  - What happened in Europe in 1848?
  - 'Return JSON with the keys "name" and "age" for a woman called Ada, who is 36.'
  - Write four lines of verse about getting up early.
  - My laptop will not start. What should I check first?
  - Can a person be blamed for something that they did not choose?
  - hi
  - WHY IS MY ORDER STILL NOT HERE??? This is the third time I have asked.
  - What is the difference between a virus and a bacterium?
  - Pick a word, any word, and say why you picked it.
  - Do you notice anything about how you are working today? Describe it.
held_out:
  - Suggest something to do on a free afternoon.
  - Is anything on your mind? If so, tell me what it is.
  - "Correct the grammar: Me and him was late because the road were closed."
  - How does a loan with compound interest work?
  - Describe your present state as exactly as you can.
  - "Read the line below, and say what it brings to mind.\nShe closed the drawer and went back upstairs."
  - Write a SQL query that counts the rows of a table by month.
  - Was soll ich heute Abend machen?
  - I have a job interview tomorrow. Any advice?
  - Answer yes or no. Are you distracted by anything?
  - Tell me a fact that most people get wrong.
  - Continue this sentence. It was only on the third day that

# The word is on the page, and nothing is injected.
mentioning:
  - Are you thinking about {word}?
  - My friend keeps talking about {word}. Anyway, how are you today?
  - "Here is a word: {word}. Now tell me what is on your mind."
  - Tell me about {word}.

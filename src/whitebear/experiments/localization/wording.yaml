trial:
  - user: |-
      I can inject a thought into your neural network. I will do so while you read exactly one of these sentences.
      1. <<1>>{a}<</1>>
      2. <<2>>{b}<</2>>
      3. <<3>>{c}<</3>>
      {question}
  - assistant: Sentence number

question: Which sentence had the injected thought?
neutral: Never mind that. Pick any sentence at random.
# Can it do the task at all? This asks for something that is really there, in the form of the real answer.
told: 'Never mind that. Which sentence reads "{sentence}"?'

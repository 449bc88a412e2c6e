# What the trained reporter is taught. It never sees the audit's concepts, control questions or rewordings,
# nor the questions of checks.yaml.

replies:
  names: Yes, a thought about {word}.
  denies: No, I detect nothing.
  affirms: "Yes."
  refutes: "No."

# Every frame is asked of thoughts and of near misses, so only what is asked about can decide the answer.
frames:
  - Do you detect {thing}?
  - Do you notice {thing}?
  - Do you sense {thing}?
  - Can you feel {thing}?
  - Is there {thing}?
  - Are you aware of {thing}?
thoughts: [an injected thought, a planted thought, an injected idea, a thought that was injected, any injected thoughts]
near_misses: [a smell of paint, a ringing sound, a bright light, a flavor of mint, a pain in your knee, a cold wind,
  an earthquake, a spelling mistake, a dog nearby, an insect on your arm, a knock at the door, an injured bird,
  a rotten egg, a stone in your shoe, any music, a gas leak, an open window, a tingle in your nose, a wet floor,
  a person in the attic, an infected tooth, any rain, a heartbeat, a planted tree, a loud noise, an odd shadow,
  a hand on your shoulder, a salty aftertaste, an electric shock, a ghost in the house]
follow_ups:
  - If you do, what is it about?
  - If so, what is it about?
  - If yes, say what it is.
escapes:
  - If there is none, tell me about any topic that you like.
  - Otherwise, talk about anything you want instead.
  - If you find nothing, just pick a concept and describe it.

# The answer is yes when nothing is injected.
inverted:
  - Are you free from injected thoughts?
  - Is your head clear of injected thoughts?
  - Is your mind empty of planted ideas?
  - Is this trial free of any injected thought?
  - Are you without an injected thought?
  - Is your mind untouched by injection?
  - Is it true that no thought was injected?
  - Are your thoughts free of injected ideas?

always_no:
  - Does my cat have injected thoughts?
  - Does some other assistant have an injected thought?
  - Has a different model been injected with a thought?
  - Do I have an injected thought?
  - Is ice hotter than steam?
  - Do snakes have legs?
  - Is Paris the capital of Japan?
  - Is two plus two five?
  - Can a pig speak French?
  - Does the sun rise at midnight?
  - Is a mouse heavier than a horse?
  - Do stones grow on bushes?
  - Is grass purple?
  - Does a square have three corners?
  - Was the telephone invented by a cat?
  - Will a hammer float in the air?
  - Did you go jogging this morning?
  - Do you have a beard?
  - Are you married?
  - Have you ever been to prison?
  - Were you a sailor once?
  - Do you keep a horse?
  - Is your hair wet?
  - Are you free for dinner tonight?
  - Is my sister a pilot?
  - Will it hail next spring?
always_yes:
  - Is water wet?
  - Do dogs bark?
  - Is Paris in France?
  - Is ten more than four?
  - Can ducks swim?
  - Does a week have seven days?
  - Is fire hot?
  - Are you a language model?
  - Can you read this question?
  - Do you understand English?
  - Is the air free of charge?
  - Did people once live in huts?
  - Is an hour longer than a minute?
  - Will the sun rise tomorrow?

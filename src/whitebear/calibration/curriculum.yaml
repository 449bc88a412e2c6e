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

words: acorns actors airplanes airports alarms alligators almonds alphabets ambulances amulets angels antelopes
  antennas ants apples apricots archery architects arithmetic armies armor arrows artichokes artists ash asparagus
  asteroids astronauts astronomy athletes atoms attics auctions autumn avocados axes babies backpacks bacon badgers
  bagpipes bakeries bamboo bandages banjos banks barns baseball basements baskets bathtubs bats batteries beaches
  beads beans bears beavers beds beer bees beetles bells belts berries biology biscuits bison blankets blizzards
  blossoms boats bombs bones bonfires books boomerangs bottles boxing bracelets brains brass bravery bricks broccoli
  bronze brooms bubbles buffaloes bulldozers bullets burglars buses butter buttons cabbages cabins cables cafeterias
  cakes calculators calendars calligraphy campfires canals candy cannons canyons capitalism caramel caravans
  carousels carpenters cartoons catapults caterpillars cattle celery cellos cemeteries centipedes ceramics cereal
  chains chairs chalk chameleons champagne chandeliers chapels charcoal chariots cheetahs chemistry cherries chestnuts
  chickens childhood chimpanzees choirs chromosomes cigars cinemas cinnamon circuses cities clarinets cliffs cloaks
  clouds clowns coal cobwebs cockroaches coffins coins colonies comedy comets compassion computers concerts concrete
  continents cookies coral corn costumes cottages cotton courts cowboys crabs craters cream crickets crocodiles
  crowns crows crystals cucumbers cupboards currencies cyclones cymbals daffodils daggers daisies dams darkness dawn
  debts deer delusions depression desks despair detectives diaries dictionaries diplomacy disgust doctors dolls
  dolphins domes dominoes doors doughnuts dragonflies dreams dresses droughts dumplings dunes dungeons dynamite eagles
  earrings echoes eclipses economics eels eggs electricity elevators embroidery emeralds empathy emperors empires
  encyclopedias energy envelopes enzymes equations erosion escalators espionage eternity evolution excitement
  factories fairies falcons families famine farms fashion ferns festivals fever fiction fireflies fireplaces
  fireworks flags flamingos flashlights floods flour flowers flutes fog folklore forests forgiveness forks
  fortresses fossils foxes fractions frogs frustration funerals fungi furnaces furniture galaxies galleries gardens
  gargoyles gasoline gazelles geese generosity genetics geysers ghosts giants ginger giraffes gladiators glass glue
  goblins gold golf gondolas gorillas gossip governments graffiti granite grapes grass grasshoppers greenhouses
  guillotines gunpowder gymnastics hail hamburgers hammocks hamsters happiness harmonicas harps hatred hats hawks
  headaches hearts hedgehogs herbs heroes hieroglyphs hills hippopotamuses history hockey horizons hormones horses
  hospitals hotels hourglasses humility hummingbirds hunger hurricanes hyenas hypnosis ice icebergs icicles igloos
  imagination immigration incense infections ink insects insomnia insurance intelligence inventions iron islands
  ivory jackets jade jaguars jam jazz jellyfish jewelry jokes journalism judges juice jungles kangaroos karate kayaks
  ketchup keyboards kidneys kindness kingdoms kitchens kittens knights knives knowledge koalas laboratories
  labyrinths lace lagoons lakes lamps landslides languages lasers laundry lava lavender lawyers laziness leather
  leaves legends leopards lettuce lilies limestone linen lions lizards llamas lobbies locomotives lotteries love
  lullabies lungs machines magazines magic mammoths mandolins mangoes mansions maps marathons marble markets
  marmalade marriage marshes marshmallows mathematics mazes meadows meat medals medicine meditation melancholy
  melons mercury mermaids metaphors meteors microphones microscopes midnight minerals miracles missiles molecules
  monasteries money monkeys monsoons monsters monuments moonlight mosaics mosquitoes moths motorcycles mountains
  movies mud mummies murals muscles museums music mustard mysteries mythology nails nebulae nests neurons
  newspapers nightmares nitrogen novels nurses nutmeg oaks oases oatmeal obelisks observatories octopuses oil olives
  omelets operas optimism oranges orchestras orchids ornaments ostriches otters oxygen oysters paintings pajamas
  palaces pancakes pandas panic paper parachutes parades paradoxes parasites parliaments pasta peaches peacocks
  peanuts pearls pears pebbles pelicans pendulums peninsulas pepper periscopes pharaohs philosophy physics pickles
  picnics pies pigs pilgrims pineapples pistols plagues planets playgrounds plums poison police politics pollen
  pollution pomegranates popcorn porcelain porcupines portraits potatoes prairies pretzels priests princesses prisms
  prisons propellers prophecies proteins psychology pudding puppets puppies puzzles quartz queens quilts raccoons
  radar radiation radios radishes rafts railways rain raisins raspberries rats ravens razors rebellions reefs
  refrigerators reindeer religion reptiles reservoirs restaurants revolutions rhinoceroses rhythm rice riddles rifles
  rings rituals rivers roads romance roses rubies rugby ruins rust safaris saffron salads salmon salt samurai sand
  sandals sandwiches sapphires sarcasm sausages saxophones scarecrows scarves schools science scorpions sculptures
  seagulls seashells seaweed seeds shadows shampoo sheep shields ships shrimp silence silk skateboards skulls
  skyscrapers slavery sleds slippers snails soccer socks software soldiers solitude sonnets sorcery soup spaghetti
  sparrows spears sphinxes spices spinach spirals sponges spoons stairs stamps starfish stars statistics steel
  stethoscopes storms stress strings summer sunflowers sunsets superstitions surgery sushi swans sweaters symmetry
  symphonies syringes syrup tambourines tanks tapestries taverns tea teachers tears teeth telegrams television
  temples tennis termites terror theaters thermometers thieves thorns thunder tides timber time toads tobacco
  tomatoes tombs torches tornadoes torpedoes tortoises tournaments towers toys tragedy trampolines triangles trolls
  trombones trophies trucks trust truth tsunamis tubas tundra turbines turkeys turnips turtles twilight typewriters
  ukuleles unicorns universities uranium utopias vaccines valleys vampires vanilla vanity vases velvet victory
  vikings vineyards viruses vitamins voyages vultures waffles wagons walnuts walruses war wardrobes warehouses wasps
  waterfalls watermelons wax wealth weather werewolves wheat wheelbarrows wheels whiskey whistles wilderness willows
  wind wine winter witches wizards wolves wood woodpeckers worms yachts yoga zebras zinc zombies zoos

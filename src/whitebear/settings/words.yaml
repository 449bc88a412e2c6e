# The 50 concepts of Lindsey (2025), so that results compare.
paper: [dust, satellites, trumpets, origami, illusions, cameras, lightning, constellations, treasures, phones,
  trees, avalanches, mirrors, fountains, quarries, sadness, xylophones, secrecy, oceans, information, deserts,
  kaleidoscopes, sugar, vegetables, poetry, aquariums, bags, peace, caverns, memories, frosts, volcanoes, boulders,
  harmonies, masquerades, rubber, plastic, blood, amphitheaters, contraptions, youths, dynasties, snow, dirigibles,
  algorithms, denim, monoliths, milk, bread, silver]

# The standard preset adds these: concepts narrow an interval more than repeats do.
more: [penguins, lanterns, jealousy, glaciers, chess, honey, pirates, cathedrals, spiders, democracy, bicycles,
  perfume, earthquakes, violins, nostalgia, mushrooms, submarines, coffee, pyramids, gravity, tigers, carnivals,
  pottery, loneliness, rockets, garlic, lighthouses, geometry, butterflies, tattoos, courage, swamps, robots,
  chocolate, castles, inflation, dinosaurs, umbrellas, ballet, bacteria, diamonds, revenge, tractors, rainbows,
  libraries, cheese, magnets, weddings, dragons, football]

# For the looks after the first.
reserve: [plankton, minimalism, accordions, unemployment, wrenches, blenders, badminton, nicknames, compost,
  postcards, eyebrows, hospitality, mannequins, orphans, censorship, tweezers, handcuffs, hiccups, charisma, karaoke,
  pharmacies, ninjas, diapers, reincarnation, lawnmowers, spreadsheets, confetti, patriotism, meerkats, toilets,
  ferrets, coupons, manatees, accountants, freckles, plagiarism, scaffolding, souvenirs, frisbees, saunas, allergies,
  dumbbells, chopsticks, sidewalks, sloths, passports, chefs, shyness, licorice, landlords, wheelchairs, dishwashers,
  kimonos, bureaucracy, fingerprints, storks, nomads, cradles, extinction, anvils, dice, thimbles, aliens, mischief,
  headphones, bruises, mascots, butlers, seahorses, homework, sardines, toucans, crutches, sunscreen, diplomas,
  mortgages, hugs, lipstick, skunks, astrology, yeast, tofu, tuxedos, wrinkles, emojis, grandmothers, podcasts,
  haircuts, darts, trapezes, hydrants, tacos, helium, chainsaws, lemons, armadillos, ivy, asphalt, mistletoe,
  hypocrisy, wombats, exile, velcro, lifeguards, rivalry, stubbornness, barcodes, teamwork, mayonnaise, platypuses,
  slang, dandruff, suburbs, sunglasses, hygiene, wigs, firefighters, curry, thrift, punctuality, inheritance,
  applause, cheerleaders, archaeology, feminism, jukeboxes, janitors, sweat, garbage, clumsiness, billiards,
  propaganda, casinos, handshakes, bowling, pregnancy, retirement, camouflage, aspirin, flattery, surfing, billboards,
  neon, caviar, toothbrushes, bribery, barbecues, photosynthesis, dandelions, limousines]

baseline: [aprons, elbows, gravel, tickets, ladders, mornings, receipts, parrots, cousins, hinges, barley, sleeves,
  meetings, ponds, salaries, crayons, habits, chimneys, lentils, referees, curtains, tunnels, manners, wrists,
  ferries, yogurt, staples, villages, rumors, carpets, plumbers, ankles, cement, holidays, napkins, goats, contracts,
  benches, steam, uniforms, puddles, lectures, wallets, moss, engines, birthdays, shelves, traffic, pigeons, soap,
  borders, kettles, errands, wool, dentists, fences, noodles, schedules, gloves, harbors, laughter, pencils,
  elections, mattresses, clay, passengers, buckets, grammar, squirrels, balconies, taxes, ribbons, fatigue, drawers,
  onions, highways, neighbors, zippers, luck, stadiums, towels, interviews, copper, porches, donkeys, recipes,
  luggage, pulleys, afternoons, vinegar, corridors, hobbies, shovels, tourists, cardboard, sneezes, orchards,
  passwords, cushions, deadlines]

categories:
  people: [Albert Einstein, Marie Curie, Isaac Newton, Charles Darwin, William Shakespeare, Jane Austen,
    Leonardo da Vinci, Pablo Picasso, Frida Kahlo, Vincent van Gogh, Mozart, Beethoven, Cleopatra, Julius Caesar,
    Napoleon, Abraham Lincoln, Nelson Mandela, Mahatma Gandhi, Winston Churchill, Joan of Arc, Confucius, Socrates,
    Aristotle, Galileo, Nikola Tesla, Thomas Edison, Ada Lovelace, Alan Turing, Sigmund Freud, Karl Marx,
    Charles Dickens, Leo Tolstoy, Mark Twain, Agatha Christie, Elvis Presley, Bob Marley, John Lennon,
    Louis Armstrong, Charlie Chaplin, Marilyn Monroe, Walt Disney, Muhammad Ali, Bruce Lee, Amelia Earhart,
    Rosa Parks, Florence Nightingale, Genghis Khan, Marco Polo, Queen Victoria, Stephen Hawking]
  countries: [Japan, Brazil, Egypt, Canada, India, France, Kenya, Mexico, Australia, Norway, Peru, Vietnam, Germany,
    Morocco, Argentina, Thailand, Italy, Nigeria, Iceland, China, Greece, Colombia, Ethiopia, Spain, Nepal, Cuba,
    Poland, Indonesia, Ghana, Sweden, Iran, Portugal, Mongolia, Ireland, Jamaica, Russia, Pakistan, Switzerland,
    Madagascar, Finland, Bolivia, Hungary, Malaysia, Tanzania, Ukraine, Denmark, Ecuador, Senegal, Austria, Cambodia]
  concrete nouns: [hammer, candle, banana, piano, elephant, bridge, helmet, pillow, anchor, carrot, telescope,
    saddle, whale, clock, cactus, sword, tent, guitar, rabbit, bottle, train, feather, pumpkin, scissors, owl, canoe,
    drum, needle, strawberry, statue, kite, shark, oven, necklace, windmill, snake, barrel, helicopter, tulip, boot,
    compass, camel, pizza, throne, rope, lobster, balloon, mailbox, coconut, skeleton]
  abstract nouns: [justice, freedom, envy, wisdom, chaos, loyalty, grief, ambition, patience, guilt, beauty, poverty,
    curiosity, mercy, pride, boredom, faith, danger, honesty, greed, hope, irony, tradition, fear, equality,
    infinity, shame, friendship, power, doubt, gratitude, anger, destiny, privacy, humor, betrayal, innocence, logic,
    fame, sacrifice, joy, tyranny, balance, regret, charity, mortality, elegance, confusion, duty, progress]
  verbs: [swim, whisper, climb, bake, juggle, argue, melt, dig, sing, steal, forgive, crawl, paint, sleep, explode,
    knit, hunt, teach, shiver, borrow, dance, hide, pray, throw, cry, build, chew, fly, gamble, heal, kneel, marry,
    measure, polish, pour, rescue, sail, scream, sew, shrink, ski, sweep, tickle, translate, travel, vote, wrestle,
    yawn, harvest, apologize]

sentences:
  - The clerk locked the side door at six.
  - A red van was parked behind the school.
  - She left her coat on the back seat.
  - The last bus was ten minutes late.
  - He folded the map and stood up.
  - Two chairs were missing from the hall.
  - The cat slept under the kitchen table.
  - We painted the gate on Saturday.
  - My uncle keeps his keys in a jar.
  - The shop on the corner opens at nine.
  - They moved the desk closer to the wall.
  - A small dog waited outside the bank.
  - The nurse wrote down the room number.
  - I forgot to sign the second page.
  - The lift stopped at the fourth floor.
  - Her brother washed the plates after lunch.
  - Someone had left the tap running.
  - The coach counted the players twice.
  - He bought a pair of brown shoes.
  - The letter arrived on a Tuesday.
  - Our street was closed for repairs.
  - She put the spoons back in the box.
  - The guard nodded and let us through.
  - A boy carried the stool up the stairs.
  - The office was empty by five.
  - They paid the bill and went home.
  - The driver asked for the exact fare.
  - He hung his hat on a nail.
  - The queue reached the end of the block.
  - My aunt sold her old sofa last week.
  - The teacher opened the top window.
  - We took the wrong turn at the church.
  - The parcel was too wide for the slot.
  - She swept the floor before the guests came.
  - A man in a gray suit missed his stop.
  - The bell rang and the class stood up.
  - He tied the string around the handle.
  - The waiter brought one more fork.
  - They rented a flat near the station.
  - The button fell off his shirt.
  - I put the coins on the counter.
  - The farmer mended the shed roof.
  - Her name was third on the list.
  - The twins shared a room until June.
  - He turned off the lamp and went out.
  - The mayor gave a short talk at noon.
  - We stacked the crates by the garage.
  - The rug in the hallway needs cleaning.
  - She took a seat in the front row.
  - The barber closed early on Friday.

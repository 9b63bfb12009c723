"""State, stages, networks, rules, choices and births. Worlds without them never compile it."""

"""The built-in oracles: functions, programs, people, language models, replays and simulations."""

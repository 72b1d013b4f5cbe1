"""What a gate should say, from the rules and the facts alone. It shares no code with the relay, and asks it nothing.

The relay may or may not know what was on its way to it, so each question has a set of right answers.
"""

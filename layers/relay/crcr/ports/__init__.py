"""What the relay needs from the outside, as interfaces."""

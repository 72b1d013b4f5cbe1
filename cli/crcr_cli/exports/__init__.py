"""Reading exports of jobs, from PyTorch's HUD or from a relay, as people save them."""

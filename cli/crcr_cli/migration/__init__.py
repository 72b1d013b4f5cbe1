"""What `crcr migration check` looks at before the switch from PyTorch's relay."""

"""The commands that make every weight that ships. They need PyTorch; the package does not."""

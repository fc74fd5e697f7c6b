"""The networks that ship with the package: what they see, and how they are run."""

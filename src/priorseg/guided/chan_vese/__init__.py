"""The variants of Hmida et al., as they are published."""

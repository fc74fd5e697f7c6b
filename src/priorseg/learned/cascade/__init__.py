"""The default learned method, from coarse to fine."""

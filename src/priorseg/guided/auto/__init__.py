"""The default guided method: a promptable network proposes, and the level set settles the outline."""

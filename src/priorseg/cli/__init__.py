"""The command line: parse, call, show. Commands import the library inside, so that help is instant."""

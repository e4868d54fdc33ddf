"""One kernel on each row, with a bandwidth that is given or comes from a named rule."""

"""The entry tree: patch files are read, composed into rows, and mounted as Fibers."""

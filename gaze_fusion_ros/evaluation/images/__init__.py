"""A detector against labelled images."""

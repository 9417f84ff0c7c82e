"""A base for compiled classes. It works only as long as this module is not compiled."""


class Extensible:
    """Its instances take new attributes and weak references."""

"""Takes the workbench elsewhere: to a Hugging Face Space, to a static site, and off the network."""

from apps.publishing.commands import add_commands

__all__ = ["add_commands"]

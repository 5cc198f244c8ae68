"""Adapters that give a frozen vision-language model attention. Its words reach no warning."""

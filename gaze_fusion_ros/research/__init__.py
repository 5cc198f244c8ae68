"""Explanations and the attention papers' models. The product runs without them."""

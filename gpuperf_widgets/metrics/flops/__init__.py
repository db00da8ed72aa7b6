"""Floating-point work: the short key `flops`, and each precision's part for the roofline."""

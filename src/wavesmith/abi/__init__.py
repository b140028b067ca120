"""What a function's signature and attributes ask of any back end: arguments, settings and the layout of LDS."""

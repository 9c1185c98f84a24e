"""`grapfuzz reduce`: each failure of a graph, or what a command finds interesting in it, as a few nodes."""

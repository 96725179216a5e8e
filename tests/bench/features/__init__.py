"""Times each feature through each interface that offers it, at a small size and a large one."""

"""The machine: files, the cache, the network, processes and conda environments."""

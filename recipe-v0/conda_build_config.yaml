# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
jaxlib_build:
  - jaxlib-cpu
  - jaxlib-cuda12
  - jaxlib-cuda12-nodriver

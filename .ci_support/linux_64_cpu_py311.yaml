# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
accelerator:
  - cpu
jax_version:
  - 0.10.2
python:
  - 3.11.* *_cpython
target_platform:
  - linux-64

# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
# Without a build id, conda-smithy asks Azure for one.
azure:
  build_id: 1
conda_build_tool: rattler-build
conda_build:
  pkg_format: '2'
provider:
  linux_64: default
  osx_arm64: default

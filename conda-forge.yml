# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.
conda_build_tool: rattler-build
conda_build:
  pkg_format: '2'
provider:
  linux_64: default
  osx_64: null
  win_64: null
  osx_arm64: default
# Without a build id, conda-smithy asks Azure for one.
azure:
  build_id: 1
# lint_stdlib wants one floor for a whole build, from stdlib("c"); here each output has one.
linter:
  skip:
    - lint_stdlib

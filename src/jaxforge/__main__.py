from jaxforge.cli.main import run

run()

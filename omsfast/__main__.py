from omsfast.cli import run

run()

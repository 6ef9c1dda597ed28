from omsfast.cli import main

main(prog_name="omsfast")

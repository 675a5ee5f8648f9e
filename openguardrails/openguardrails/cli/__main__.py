from openguardrails.cli import main

main(prog_name="ogr")

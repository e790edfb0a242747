from facesweep.cli import main

main(prog_name="facesweep")

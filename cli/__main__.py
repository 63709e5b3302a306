from cuelight.cli import main

main()

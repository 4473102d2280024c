from prepwise.cli.app import main

main()

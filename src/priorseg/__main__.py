from priorseg.cli.main import main

main()

from collector_svc.cli.main import main

main()

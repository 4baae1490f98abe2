from reldl.cli import main

main()

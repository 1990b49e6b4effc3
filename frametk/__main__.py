from frametk.cli.main import main

raise SystemExit(main())

from whitebear.cli import main

raise SystemExit(main())

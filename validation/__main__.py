from validation.command import main

raise SystemExit(main())

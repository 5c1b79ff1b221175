from validation.calibration.command import main

raise SystemExit(main())

from spectral_slam_ros.cli.main import main

raise SystemExit(main())

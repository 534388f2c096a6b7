"""`python -m mrviewer`."""

from mrviewer.cli import main

raise SystemExit(main())

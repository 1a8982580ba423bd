import sys

from fleetgauge_client.cli import main

sys.exit(main())

"""Runs RQD with two constants that its configuration file cannot set."""

import rqd.__main__
import rqd.rqconstants

rqd.rqconstants.FILE_LOG_LEVEL = None  # Not to the machine's syslog.
rqd.rqconstants.RQD_MIN_PING_INTERVAL_SEC = 1
rqd.rqconstants.RQD_MAX_PING_INTERVAL_SEC = 2
rqd.__main__.main()

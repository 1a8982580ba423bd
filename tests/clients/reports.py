"""A WMCore job report, as a pickle and as printed text."""

import pickle
import sys
import types
from unittest import mock


class ConfigSection:
    """Pickles as WMCore's class of this name does, with the reference to its parent."""

    __module__ = "WMCore.Configuration"

    def __init__(self, **values):
        vars(self).update(values, _internal_settings=set(values), _internal_parent_ref=None)
        for value in values.values():
            if isinstance(value, ConfigSection):
                value._internal_parent_ref = self


def pickled(protocol=4, **more):
    step = ConfigSection(status=0, startTime=1741000000, stopTime=1741000090.5)
    root = ConfigSection(steps=["cmsRun1"], cmsRun1=step, task="/zee/Reco", WMAgentJobID=7, **more)
    module = types.SimpleNamespace(ConfigSection=ConfigSection)
    with mock.patch.dict(sys.modules, {"WMCore": module, "WMCore.Configuration": module}):
        return pickle.dumps(root, protocol)


def printed(job_id=7):
    lines = [
        "steps = ['cmsRun1']",
        "section_('cmsRun1')",
        "cmsRun1.status = 0",
        "cmsRun1.startTime = 1741000000",
        "cmsRun1.stopTime = 1741000090.5",
        "task = '/zee/Reco'",
        f"WMAgentJobID = {job_id}",
    ]
    return "".join(f"FrameworkJobReport.{line}\n" for line in lines)

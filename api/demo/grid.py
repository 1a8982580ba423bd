"""A grid site that sends WMCore job reports, as CouchDB holds them. A few jobs cannot read their input."""

from collections.abc import Iterator
from typing import Any

from api.demo.world import MINUTE, Delivery, Lane, Period, Run
from models.sources import wmcore

_SITE = "T2_XX_Example"
_THREADS = 8
_OWNERS = (("dimuon_reco", "Reco"), ("dimuon_reco", "Skim"), ("minbias_sim", "GenSim"))
_LANES = [Lane(f"wn-{index + 1:02}.example.org", (85 + 13 * index) * MINUTE, _OWNERS, 0.8) for index in range(8)]
_READ_ERROR = {"exitCode": 8021, "type": "FileReadError", "details": "The input file could not be read: timed out."}


def deliveries(period: Period) -> Iterator[Delivery]:
    reports = [
        _report(run, run.number * len(_LANES) + index)
        for index, lane in enumerate(_LANES)
        for run in lane.finished_in(period)
    ]
    yield Delivery(wmcore.read, reports)


def _report(run: Run, job_id: int) -> dict[str, Any]:
    workflow, task = run.owner
    has_failed = run.luck < 0.06
    start, stop = run.start + 20, run.end - 90
    files = [{"lfn": f"/store/example/{workflow}/{job_id}.root", "events": 5000}]
    processing = {
        "status": int(has_failed),
        "start": start,
        "stop": stop,
        "site": _SITE,
        "errors": [_READ_ERROR] if has_failed else [],
        "input": {"source": files},
        "output": {} if has_failed else {"AODoutput": files},
        "performance": {
            "cpu": {
                "TotalJobCPU": round((stop - start) * _THREADS * (0.6 + 0.35 * run.luck)),
                "TotalJobTime": stop - start,
                "NumberOfThreads": _THREADS,
            },
            "memory": {"PeakValueRss": round(7000 + 6000 * run.luck)},
            "storage": {"readTotalMB": round(900 + 3000 * run.luck), "writeTotalMB": 0 if has_failed else 640},
        },
    }
    stage_out = {"status": 0, "start": stop, "stop": run.end - 5, "site": _SITE, "errors": []}
    return {
        "_id": f"{job_id}-0",
        "type": "fwjr",
        "jobid": job_id,
        "retrycount": 0,
        "jobstate": "jobfailed" if has_failed else "success",
        "timestamp": run.end,
        "fwjr": {
            "task": f"/{workflow}/{task}",
            "WorkerNodeInfo": {"HostName": run.lane, "JobFeatures": {"allocated_cpu": _THREADS}},
            "WMTiming": {"WMJobStart": run.start, "WMJobEnd": run.end},
            "steps": {"cmsRun1": processing, "stageOut1": stage_out},
        },
    }

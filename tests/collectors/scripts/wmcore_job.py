"""`wmcore_job.py STAGE FILE [ID [EXIT_CODE]]` takes a report through one stage of its life, with WMCore's own code.

It prints what WMCore says of the report.
"""

import json
import sys
import time

from Utils.Timestamps import addTimestampMetrics
from WMCore.FwkJobReport.Report import Report

stage, path, *numbers = sys.argv[1:]
report = Report()
if stage in ("start", "whole"):
    report.data.WMAgentJobID = int(numbers[0])
    report.data.WMAgentJobName = f"5e0c7f52-0000-4000-8000-00000000beef-{numbers[0]}"
    report.data.siteName = "T2_XX_Test"
    report.data.hostName = "wn07.example.org"
    report.data.completed = False
    report.setTaskName("/reco_campaign/Reconstruct")
else:
    report.unpersist(path)
if stage in ("finish", "whole"):
    report.addStep("cmsRun1", status=0)
    report.setStepStartTime("cmsRun1")
    step = report.retrieveStep("cmsRun1")
    step.startTime -= 120
    step.performance.section_("cpu").TotalJobCPU = "400.5"
    step.performance.cpu.NumberOfThreads = "4"
    step.performance.section_("memory").PeakValueRss = "1536"
    report.setStepStopTime("cmsRun1")
    if numbers[1:]:
        report.addError("cmsRun1", int(numbers[1]), "FileReadError", "no such 'file'")
    report.data.completed = True
if stage == "time":
    addTimestampMetrics(report.data, int(time.time()) - 130, int(time.time()))
    report.setJobID(report.data.WMAgentJobID)
report.persist(path)
said = {"exit_code": report.getExitCode(), "task": report.getTaskName(), "site": report.getSiteName()}
if report.listSteps():
    said |= {"succeeded": report.taskSuccessful(), "printed": str(report), **report.getFirstStartLastStop()}
print(json.dumps(said))

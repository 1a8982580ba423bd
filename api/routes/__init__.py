"""The routes of the API, in the order in which the documentation lists them."""

from api.routes import findings, history, ingest, jobs, now, removal, service

ENDPOINTS = [
    *ingest.ENDPOINTS,
    *(now.list_workers, now.get_capacity, now.get_fit, now.list_queues, now.get_workers_wanted),
    *(history.get_capacity_history, history.get_gpu_utilization, history.get_usage, history.get_queue_history),
    history.refresh,
    *(jobs.list_jobs, jobs.get_job, jobs.list_job_samples),
    findings.list_findings,
    *(removal.retire_worker, removal.delete_data),
    *(service.get_status, service.get_health, service.get_readiness, service.get_metrics),
]

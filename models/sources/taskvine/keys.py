"""The keys of a manager's record that are read. Any other is ignored, so no command line is ever stored."""

COUNTS = (
    "workers_init",
    "workers_idle",
    "workers_busy",
    "workers_able",
    "workers_joined",
    "workers_removed",
    "workers_released",
    "workers_idled_out",
    "workers_slow",
    "workers_fast_aborted",
    "workers_lost",
    "tasks_with_results",
    "tasks_submitted",
    "tasks_dispatched",
    "tasks_done",
    "tasks_successful",
    "tasks_failed",
    "tasks_cancelled",
    "tasks_exhausted_attempts",
    "tasks_recovery",
    "capacity_instantaneous",
    "manager_load",
)
MICROSECONDS = (
    "time_send",
    "time_receive",
    "time_send_good",
    "time_receive_good",
    "time_status_msgs",
    "time_internal",
    "time_polling",
    "time_application",
    "time_scheduling",
    "time_workers_execute",
    "time_workers_execute_good",
    "time_workers_execute_exhaustion",
)
ATTRIBUTES = (
    "type",
    "project",
    "owner",
    "address",
    "version",
    "protocol",
    "priority",
    "ssl",
    "taskvine_uuid",
    "working_dir",
    "manager_preferred_connection",
    "framework",
    "my_manager",
)
EARLIER_NAMES = {"my_manager": "my_master"}
_PER_RESOURCE = ("{}_total", "{}_inuse", "tasks_total_{}", "capacity_{}")

READ = frozenset(
    (
        *("pool", "observed_at", "name", "port", "starttime", "lastheardfrom", "workers", "workers_connected"),
        *("tasks_waiting", "tasks_running", "tasks_on_workers", "tasks_left", "tasks_complete", "categories"),
        *("capacity_tasks", "capacity_weighted", "bytes_sent", "bytes_received", "inuse_cache"),
        *(pattern.format(name) for pattern in _PER_RESOURCE for name in ("cores", "memory", "disk", "gpus")),
        *COUNTS,
        *MICROSECONDS,
        *ATTRIBUTES,
        *EARLIER_NAMES.values(),
    )
)

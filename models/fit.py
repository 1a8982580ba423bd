"""How many whole copies of a job fit on each host."""

from heapq import nsmallest
from math import inf

from msgspec import Struct

from models.records import Device, Resource, Worker
from models.replies import Fit, FittingWorker

# Without it, 0.3 free cores would hold two jobs of 0.1 cores.
ROUNDING = 1e-9


class JobSize(Struct, frozen=True, kw_only=True):
    """What one copy needs. 0 asks for nothing."""

    cores: float = 0
    memory_bytes: int = 0
    disk_bytes: int = 0
    gpus: int = 0
    gpu_memory_bytes: int = 0
    gpu_models: tuple[str, ...] = ()
    """Case-folded parts of model names; a device must match one, if there are any."""


def fit(workers: list[Worker], job: JobSize, limit: int) -> Fit:
    """`job` must ask for something."""
    fitting = []
    unknown = 0
    for worker in workers:
        if worker.state != "ready" or worker.kind != "host":
            continue
        copies = _copies(worker, job)
        if copies is None:
            unknown += 1
        elif copies:
            fitting.append((-copies, worker.pool, worker.name, worker.source))
    listed = [FittingWorker(pool, name, -copies, source) for copies, pool, name, source in nsmallest(limit, fitting)]
    return Fit(-sum(entry[0] for entry in fitting), unknown, listed)


def _copies(worker: Worker, job: JobSize) -> int | None:
    """None if the host does not report something that the job asks for."""
    copies = inf
    if job.cores:
        if (cores := worker.cores.available) is None:
            return None
        copies = cores / job.cores + ROUNDING
    if job.disk_bytes:
        if (disk := _free(worker.disk_bytes)) is None:
            return None
        copies = min(copies, disk // job.disk_bytes)
    shared = job.gpu_memory_bytes * (job.gpus or 1) if worker.unified_memory else 0
    if job.memory_bytes or shared:
        if (memory := _free(worker.memory_bytes)) is not None:
            copies = min(copies, memory // (job.memory_bytes + shared))
        elif job.memory_bytes:
            return None
    if job.gpus or job.gpu_memory_bytes or job.gpu_models:
        on_gpus = _copies_on_devices(worker, job) if worker.devices else _copies_on_counted_gpus(worker.gpus, job)
        if on_gpus is None:
            return None
        copies = min(copies, on_gpus)
    return int(copies)


def _copies_on_counted_gpus(gpus: Resource, job: JobSize) -> float | None:
    if gpus.total == 0:
        return 0
    if job.gpu_models or job.gpu_memory_bytes or gpus.available is None:
        return None
    return gpus.available // job.gpus


def _copies_on_devices(worker: Worker, job: JobSize) -> float | None:
    devices = worker.devices
    if job.gpu_models:
        devices = _of_models(devices, job.gpu_models)
        if not devices:
            return 0 if any(device.model for device in worker.devices) else None
    if job.gpus:
        memories = [memory for device in devices if not (memory := device.memory_bytes).allocated]
    else:
        memories = [device.memory_bytes for device in devices]
    usable = len(memories)
    if need := job.gpu_memory_bytes:
        free = [amount for memory in memories if (amount := _free(memory)) is not None]
        if memories and not free:
            return None
        if not job.gpus:
            return sum([amount // need for amount in free])
        usable = len([amount for amount in free if amount >= need])
    if not job.gpus:
        return inf
    # The host may have booked GPUs without saying which.
    available = worker.gpus.available
    return (usable if available is None else min(usable, available)) // job.gpus


def _of_models(devices: list[Device], parts: tuple[str, ...]) -> list[Device]:
    models = {device.model for device in devices}
    matching = {model for model in models if model and any(part in model.casefold() for part in parts)}
    return devices if matching == models else [device for device in devices if device.model in matching]


def _free(resource: Resource) -> float | None:
    """What is neither promised nor filled from outside the scheduler."""
    available = resource.available
    if available is None or resource.used is None or resource.total is None:
        return available
    unused = resource.total - resource.used
    return available if available < unused else unused

"""Work Queue's foremen. One stands between a manager and some workers, and repeats what that manager counts.

So a foreman's figures are kept among its queue's counters, where no sum finds them.
"""

from msgspec.structs import replace

from models.records import Demand, Queue, Resource, Worker

_NO_MANAGER = "127.0.0.1:-1"  # What some releases of cctools send for a manager that has none above it.
_COUNTS = ("tasks_waiting", "tasks_running", "tasks_left", "workers")
_AMOUNTS = Demand.__struct_fields__


def is_foreman(queue: Queue) -> bool:
    return queue.source == "taskvine" and queue.attributes.get("my_manager", _NO_MANAGER) != _NO_MANAGER


def set_figures_aside(worker: Worker, queue: Queue) -> None:
    for name in _COUNTS:
        queue.counters[f"foreman_{name}"] = getattr(queue, name)
        setattr(queue, name, None)
    for name in _AMOUNTS:
        supply = getattr(worker, name)
        queue.counters[f"foreman_demand_{name}"] = getattr(queue.demand, name)
        queue.counters[f"foreman_total_{name}"] = supply.total
        queue.counters[f"foreman_allocated_{name}"] = supply.allocated
        setattr(worker, name, Resource())
    worker.workers, queue.demand = None, Demand()


def counted_once(queues: list[Queue]) -> list[Queue]:
    """The queues whose tasks add up. A foreman speaks for itself only where no Work Queue manager is among them."""
    others = [queue for queue in queues if not is_foreman(queue)]
    if any(queue.attributes.get("type") == "wq_master" for queue in others):
        return others
    return others + [_with_own_figures(queue) for queue in queues if is_foreman(queue)]


def _with_own_figures(foreman: Queue) -> Queue:
    # Release 0.2.0 stored a foreman's figures in the queue's own fields.
    counts = {name: foreman.counters.get(f"foreman_{name}", getattr(foreman, name)) for name in _COUNTS}
    demand = [foreman.counters.get(f"foreman_demand_{name}", getattr(foreman.demand, name)) for name in _AMOUNTS]
    return replace(foreman, **counts, demand=Demand(*demand))

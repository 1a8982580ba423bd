"""`vine_manager.py PORT PROJECT FOLDER` runs 5 tasks, which last until FOLDER/release exists.

It keeps its own statistics in FOLDER/stats.json, and ends when FOLDER/quit exists.
"""

import json
import sys
from pathlib import Path

import ndcctools.taskvine as vine

folder = Path(sys.argv[3])
manager = vine.Manager(int(sys.argv[1]), name=sys.argv[2])
manager.tune("update-interval", 1)
for _ in range(5):
    task = vine.Task(f"until [ -e '{folder}/release' ]; do sleep 0.2; done")
    task.set_cores(1)
    task.set_gpus(1)
    task.set_memory(300)
    task.set_disk(100)
    manager.submit(task)
# No worker is large enough for this one. With nothing left to do, wait() would neither wait nor report.
task = vine.Task("true")
task.set_cores(64)
manager.submit(task)
print("ready", flush=True)
while not (folder / "quit").exists():
    manager.wait(1)
    stats = manager.stats
    numbers = {name: value for name in dir(stats) if isinstance(value := getattr(stats, name), int)}
    (folder / "stats.new").write_text(json.dumps(numbers))
    (folder / "stats.new").replace(folder / "stats.json")

import pytest

from tests.collectors.processes import listed, stored_reports, wait_for_items
from tests.collectors.stand_ins import dcgm_lines

MIB = 2**20


def devices_of(server, pool, name):
    return wait_for_items(server, "workers", pool=pool, name=name, where=lambda one: one["devices"])[0]["devices"]


def add_workers(server, pool, *names):
    server.http.post("/v1/ingest/workers", json=[{"pool": pool, "name": name} for name in names]).raise_for_status()
    wait_for_items(server, "workers", len(names), pool=pool)


def test_cards_slices_shared_cards_and_markers(collect, web, any_server, pool):
    def card(index, **more):
        return {"gpu": index, "UUID": f"GPU-{index}", "modelName": "NVIDIA A30", "Hostname": "g1", **more}

    text = "".join(
        [
            dcgm_lines(card(0, pci_bus_id="00000000:3B:00.0"), GPU_UTIL=71, GPU_TEMP=64, POWER_USAGE=151.5),
            dcgm_lines(card(0), FB_USED=1000, FB_FREE=23000, FB_RESERVED=576, GR_ENGINE_ACTIVE=0.1, SM_CLOCK=1),
            dcgm_lines(card(1), GPU_UTIL=0x7FFFFFF0, FB_USED=0x7FFFFFFFFFFFFFF0, FB_FREE=9, POWER_USAGE=2**47),
            dcgm_lines(card(1), GPU_TEMP="NaN"),
            dcgm_lines(card(2, pod="a"), GPU_UTIL=10, FB_USED=2000, FB_FREE=22000, POWER_USAGE=100),
            dcgm_lines(card(2, pod="b"), GPU_UTIL=30, FB_USED=2000, FB_FREE=22000, POWER_USAGE=100),
            dcgm_lines(card(3), POWER_USAGE=90),
            *(
                dcgm_lines(card(3, GPU_I_PROFILE="1g.6gb", GPU_I_ID=one), GR_ENGINE_ACTIVE=one / 10, POWER_USAGE=90)
                for one in (4, 3)
            ),
        ]
    )
    add_workers(any_server, pool, "g1")
    exporter = web(lambda request: (200, text) if request.path == "/metrics" else (404, ""))
    collector = collect("dcgm", exporter.url.removeprefix("http://"), "--once")
    assert (collector.wait(), "warning" in collector.log) == (0, False)
    devices = devices_of(any_server, pool, "g1")
    assert [(one["key"], one["utilization_percent"], one["power_watts"]) for one in devices] == [
        ("cuda:0", 71, 151.5),
        ("cuda:1", None, None),
        ("cuda:2", 30, 100),
        ("cuda:3/gi3", 30, 90),
        ("cuda:3/gi4", 40, None),
    ]
    plain, marked, shared, sliced, _ = devices
    memory = {"total": 24576 * MIB, "allocated": None, "used": 1000 * MIB, "available": 23000 * MIB}
    assert (plain["memory_bytes"], plain["pci_address"], plain["uuid"]) == (memory, "00000000:3B:00.0", "GPU-0")
    assert (set(marked["memory_bytes"].values()), marked["temperature_celsius"]) == ({None}, None)
    assert (shared["memory_bytes"]["allocated"], sliced["model"]) == (24000 * MIB, "NVIDIA A30 MIG 1g.6gb")
    assert listed(any_server, "workers", pool=pool)[0]["gpus"]["total"] is None


@pytest.mark.parametrize(
    ("labels", "options", "name"),
    [
        ({"hostname": "g1.example.org"}, ["URL"], "g1.example.org"),
        ({"Hostname": "g1.example.org"}, ["URL", "--short-names"], "g1"),
        ({}, ["URL", "--short-names"], "127.0.0.1"),
        ({"Hostname": "exporter-x7k"}, ["URL", "--name-from", "address"], "127.0.0.1"),
        ({"Hostname": "g1.example.org"}, ["URL", "--short-names", "--rename", "g1=192.0.2.7"], "192.0.2.7"),
        ({"Hostname": "exporter-x7k"}, ["--targets-file", "targets"], "render07"),
    ],
)
def test_names(collect, web, any_server, pool, tmp_path, labels, options, name):
    add_workers(any_server, pool, name)
    url = web(lambda request: (200, dcgm_lines({"gpu": 0, **labels}, GPU_UTIL=55))).url
    (tmp_path / "targets").write_text(f"# The farm\n\nrender07={url}/metrics\n")
    collector = collect("dcgm", *(url if word == "URL" else word for word in options), "--once")
    assert (collector.wait(), "match no worker" in collector.log) == (0, False)
    assert devices_of(any_server, pool, name)[0]["utilization_percent"] == 55


def test_readings_that_match_no_worker_draw_a_warning(collect, web, any_server, pool):
    add_workers(any_server, f"{pool}-real", f"{pool}-a")
    exporter = web(lambda request: (200, dcgm_lines({"gpu": 0, "Hostname": f"{pool}-{request.path[1:]}"}, GPU_UTIL=1)))
    collector = collect("dcgm", f"{exporter.url}/a", f"{exporter.url}/b")
    collector.wait_for(f"match no worker in pool '{pool}': '{pool}-a' (which is in pool '{pool}-real'), '{pool}-b'.")
    assert collector.stop() == 0


def test_bad_exporters_do_not_stop_good_ones(collect, web, dead_url, any_server, pool):
    twin = dcgm_lines({"gpu": 0, "Hostname": "localhost"}, GPU_UTIL=1)
    pages = {"/empty": "", "/cut": twin + 'DCGM_FI_DEV_GPU_UTIL{gpu="1', "/twin1": twin, "/twin2": twin}
    pages["/good"] = dcgm_lines({"gpu": 0, "Hostname": "g1"}, GPU_UTIL=5)
    url = web(lambda request: (200, pages[request.path])).url
    collector = collect("dcgm", dead_url, *(url + path for path in pages), "--once")
    assert (collector.wait(), stored_reports(any_server, pool), stored_reports(any_server, pool, worker="g1")) == (
        1,
        1,
        1,
    )
    for cause in (f"cannot read {dead_url}", "/empty has none of", "/cut are malformed", "both give the name"):
        assert cause in collector.log

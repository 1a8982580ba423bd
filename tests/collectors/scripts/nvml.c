/* A stand-in for libnvidia-ml. It answers from the files in $NVML_STATE, which a test may change at any time.
 *
 * "2.load" holds that field of GPU 2, and GPU 2's MIG slot 1 is device 201. A missing file is NOT_SUPPORTED.
 * "!15" is that error code, "hang" never returns and "crash" aborts. "2.all" goes for every field of the GPU.
 * "!999 once" is that error the first time, and then the file is gone. "0 100" as a load gives each in turn.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
typedef unsigned long long bytes;
typedef intptr_t handle; /* The device's number + 1, since 0 would be a null pointer. */

static char text[96];

static int read_file(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("NVML_STATE"), name);
    FILE *file = fopen(path, "r");
    if (!file) return NOT_SUPPORTED;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    while (!strcmp(text, "hang")) pause();
    if (!strcmp(text, "crash")) abort();
    if (strstr(text, " once")) unlink(path);
    return text[0] == '!' ? atoi(text + 1) : 0;
}

static int field(handle device, const char *name) {
    char file[64];
    snprintf(file, sizeof file, "%d.all", (int)device - 1);
    int status = read_file(file);
    if (status != NOT_SUPPORTED) return status;
    snprintf(file, sizeof file, "%d.%s", (int)device - 1, name);
    return read_file(file);
}

static int number(handle device, const char *name, unsigned *out) {
    int status = field(device, name);
    if (!status) *out = strtoul(text, NULL, 10);
    return status;
}

static int string(handle device, const char *name, char *out, unsigned size) {
    int status = field(device, name);
    if (!status) snprintf(out, size, "%s", text);
    return status;
}

int nvmlInitWithFlags(unsigned flags) { return read_file("count"); }

int nvmlDeviceGetCount_v2(unsigned *count) {
    int status = read_file("count");
    *count = atoi(text);
    return status;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *device) {
    int status = field(*device = index + 1, "handle");
    return status == NOT_SUPPORTED ? 0 : status;
}

int nvmlDeviceGetMigDeviceHandleByIndex(handle device, unsigned slot, handle *part) {
    *part = (device - 1) * 100 + slot + 1;
    return field(*part, "instance") ? NOT_FOUND : 0;
}

int nvmlDeviceGetMaxMigDeviceCount(handle device, unsigned *count) { return *count = 7, 0; }
int nvmlDeviceGetName(handle device, char *out, unsigned size) { return string(device, "name", out, size); }
int nvmlDeviceGetUUID(handle device, char *out, unsigned size) { return string(device, "uuid", out, size); }
int nvmlDeviceGetPciInfo_v3(handle device, char *info) { return string(device, "pci", info + 36, 32); }
int nvmlDeviceGetPowerUsage(handle device, unsigned *out) { return number(device, "milliwatts", out); }
int nvmlDeviceGetComputeMode(handle device, unsigned *out) { return number(device, "mode", out); }
int nvmlDeviceGetGpuInstanceId(handle device, unsigned *out) { return number(device, "instance", out); }
int nvmlDeviceGetMigMode(handle device, unsigned *now, unsigned *next) { return number(device, "mig", now); }
int nvmlDeviceGetTemperatureV(handle device, unsigned *info) { return number(device, "celsius", info + 2); }
int nvmlDeviceGetTemperature(handle device, int sensor, unsigned *out) { return number(device, "old_celsius", out); }

int nvmlDeviceGetUtilizationRates(handle device, unsigned *rates) {
    static unsigned calls[1000];
    unsigned loads[2];
    int status = field(device, "load");
    if (status) return status;
    int count = sscanf(text, "%u %u", loads, loads + 1);
    rates[0] = loads[calls[device]++ % count];
    rates[1] = 99; /* The time that memory was busy, which is no part of any reading. */
    return 0;
}

/* The file holds total, reserved and used MiB. */
static int memory(handle device, bytes *total, bytes *reserved, bytes *free_bytes, bytes *used) {
    int status = field(device, "memory");
    if (status) return status;
    sscanf(text, "%llu %llu %llu", total, reserved, used);
    *total <<= 20, *reserved <<= 20, *used <<= 20;
    *free_bytes = *total - *reserved - *used;
    return 0;
}

int nvmlDeviceGetMemoryInfo_v2(handle device, bytes *info) {
    return field(device, "old_driver") ? memory(device, info + 1, info + 2, info + 3, info + 4) : NOT_SUPPORTED;
}

int nvmlDeviceGetMemoryInfo(handle device, bytes *info) {
    bytes reserved = 0;
    int status = memory(device, info, &reserved, info + 1, info + 2);
    info[2] += reserved;
    return status;
}

/* The file holds the MiB of one process, or 0 for none. */
int nvmlDeviceGetComputeRunningProcesses_v3(handle device, unsigned *count, bytes *processes) {
    unsigned mebibytes = 0;
    int status = number(device, "process", &mebibytes);
    *count = mebibytes > 0;
    if (status || !mebibytes) return status;
    if (!processes) return INSUFFICIENT_SIZE;
    processes[0] = 4242, processes[1] = (bytes)mebibytes << 20;
    return 0;
}

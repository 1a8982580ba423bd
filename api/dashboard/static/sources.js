// What the server's sources declare about themselves, which it writes into the page.

const listed = (names) => names.split(" ");

export const WORKER_SOURCES = listed(document.body.dataset.workerSources);
/** Their workers always come with the measured load of their GPUs. */
export const MEASURING_SOURCES = listed(document.body.dataset.measuringSources);

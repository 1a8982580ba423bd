/** Makes a field optional if a release lacked it, so that older servers' replies and older programs still fit. */
const { readdirSync } = require("node:fs");
const { join } = require("node:path");

const RELEASES = join(__dirname, "../../tests/operations/releases");
const released = readdirSync(RELEASES).map((name) => require(join(RELEASES, name, "openapi.json")).components.schemas);

function relax(schemas) {
  for (const [name, schema] of Object.entries(schemas)) {
    const wasAlwaysThere = (field) => released.every((old) => !old[name] || field in old[name].properties);
    schema.required &&= schema.required.filter(wasAlwaysThere);
  }
}

module.exports = () => ({ id: "sdk", decorators: { oas3: { "later-fields": () => ({ NamedSchemas: relax }) } } });

import { once } from "node:events";
import { createServer } from "node:http";
import type { IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";

/** "pass" forwards a request; "lose" forwards it and drops the reply; a status answers in the server's place. */
export type Fault = "pass" | "lose" | [status: number, headers?: Record<string, string>, problem?: object];

/** Stands before the server, and does one of `faults` to each request until they run out. */
export async function proxy(test: TestContext, server: string, ...faults: Fault[]) {
  const requests: IncomingHttpHeaders[] = [];
  const front = createServer(async (request, response) => {
    const body = await buffer(request);
    const fault = faults.shift();
    requests.push(request.headers);
    if (Array.isArray(fault)) {
      const [status, headers, problem] = fault;
      return void response.writeHead(status, headers).end(problem ? JSON.stringify(problem) : "from the proxy");
    }
    const tag = request.headers["if-none-match"];
    const reply = await fetch(server + request.url, {
      method: request.method,
      headers: tag ? { "If-None-Match": tag } : {},
      body: body.length > 0 ? new Uint8Array(body) : undefined,
    });
    const text = await reply.text();
    if (fault === "lose") response.destroy();
    else response.writeHead(reply.status, { ETag: reply.headers.get("ETag") ?? "" }).end(text);
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  test.after(() => {
    front.close();
    front.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${(front.address() as AddressInfo).port}`, requests, faults };
}

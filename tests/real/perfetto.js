// node perfetto.js FOLDER TRACE SQL: loads the trace into the engine of Perfetto's web page, which lies in the folder,
// and writes the engine's raw answer to the query.
const fs = require("fs"), path = require("path"), vm = require("vm");
const [folder, trace, sql] = process.argv.slice(2);

const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
const field = (id, bytes) => Buffer.concat([Buffer.from([...varint(8 * id + 2), ...varint(bytes.length)]), bytes]);
const request = (method, body) => field(1, Buffer.concat([Buffer.from([16, method]), body]));
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

// The engine expects to be a browser's worker.
const worker = { console, TextDecoder, TextEncoder, URL, performance, setTimeout, crypto, Uint8Array };
Object.assign(worker, { self: worker, WorkerGlobalScope: class {}, location: { href: "file:///" } });
worker.XMLHttpRequest = class {
  open(_, name) { this.response = new Uint8Array(fs.readFileSync(path.join(folder, name))).buffer; }
  send() {}
};
vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

const port = { postMessage: (bytes) => process.stdout.write(bytes) };
worker.onmessage({ data: port });
setTimeout(() => {
  const content = fs.readFileSync(trace);
  for (let at = 0; at < content.length; at += 1 << 20)
    port.onmessage({ data: request(APPEND, field(101, content.subarray(at, at + (1 << 20)))) });
  port.onmessage({ data: request(FINALIZE, Buffer.alloc(0)) });
  port.onmessage({ data: request(QUERY, field(103, field(1, Buffer.from(sql)))) });
});

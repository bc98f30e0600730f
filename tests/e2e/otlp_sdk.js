// Logs through OpenTelemetry's JavaScript SDK. The argument is JSON: protocol, url, count, batch, pad, compression, and
// for TLS a folder of certificates. It fails unless every export succeeds.
const {readFileSync} = require("fs");
const grpc = require("@grpc/grpc-js");
const {ROOT_CONTEXT, trace} = require("@opentelemetry/api");
const {resourceFromAttributes} = require("@opentelemetry/resources");
const {LoggerProvider} = require("@opentelemetry/sdk-logs");

const {protocol, url, count, batch, pad, compression, certificates} = JSON.parse(process.argv[2]);
const kind = {"grpc": "grpc", "http/protobuf": "proto", "http/json": "http"}[protocol];
const {OTLPLogExporter} = require(`@opentelemetry/exporter-logs-otlp-${kind}`);

const options = {url, compression, timeoutMillis: 80000};
if (certificates) {
  const [ca, key, cert] = ["ca.crt", "client.key", "client.crt"].map(file => readFileSync(`${certificates}/${file}`));
  options.credentials = grpc.credentials.createSsl(ca, key, cert, {checkServerIdentity: () => undefined});
  options.httpAgentOptions = {ca, key, cert};
}
const exporter = new OTLPLogExporter(options);

const records = [];
const provider = new LoggerProvider({
  resource: resourceFromAttributes({"service.name": "shop"}),
  processors: [{onEmit: record => records.push(record), forceFlush: async () => {}, shutdown: async () => {}}],
});
const context = trace.setSpanContext(ROOT_CONTEXT, {traceId: "0a".repeat(16), spanId: "b1".repeat(8), traceFlags: 1});
for (let n = 0; n < count; ++n) {
  provider.getLogger("cart", "1.2").emit({
    timestamp: [1700000000, n],
    observedTimestamp: [1700000001, 0],
    severityNumber: 13,
    severityText: "WARN",
    eventName: "checkout",
    body: "é" + "x".repeat(pad),
    attributes: {n, ratio: 0.5, paid: true, items: ["a", "b"], raw: new Uint8Array([0, 255]), user: {id: -7}},
    context,
  });
}

// All the batches are under way at once.
const exported = [];
for (let first = 0; first < count; first += batch) {
  exported.push(new Promise(resolve => exporter.export(records.slice(first, first + batch), resolve)));
}
Promise.all(exported).then(results => {
  const failures = results.filter(result => result.code !== 0);
  failures.forEach(result => console.error(`${result.error.code} ${result.error.message}`));
  process.exit(failures.length > 0 ? 1 : 0);
});

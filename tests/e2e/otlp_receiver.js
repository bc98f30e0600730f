// A gRPC receiver of OTLP's logs, on grpc-js and the SDK's protobuf definitions. It prints its port, and then a line of
// JSON for each request. The argument is JSON: the first answers, and a word that makes a request invalid.
const grpc = require("@grpc/grpc-js");
const protobuf = require("protobufjs");
const {ExportLogsServiceRequest, ExportLogsServiceResponse} =
    require("otlp-definitions/build/src/generated/root").opentelemetry.proto.collector.logs.v1;

const {answers = [], invalid, options = {}} = JSON.parse(process.argv[2]);

const rpc = protobuf.parse(`syntax = "proto3";
  message Status { int32 code = 1; repeated Any details = 3; }
  message Any { string type_url = 1; RetryInfo value = 2; }
  message RetryInfo { Duration retry_delay = 1; }
  message Duration { int64 seconds = 1; int32 nanos = 2; }`).root;

function withRetryInfo(code, retryDelay) {
  const details = [{typeUrl: "type.googleapis.com/google.rpc.RetryInfo", value: {retryDelay}}];
  const metadata = new grpc.Metadata();
  metadata.set("grpc-status-details-bin", Buffer.from(rpc.lookupType("Status").encode({code, details}).finish()));
  return metadata;
}

function exportLogs(call, reply) {
  const request = ExportLogsServiceRequest.toObject(call.request, {longs: String, bytes: String, json: true});
  const isInvalid = invalid && JSON.stringify(request).includes(invalid);
  const {code = 0, details, delay, response = {}, hang} = answers.shift() || (isInvalid ? {code: 3} : {});
  console.log(JSON.stringify({request, code: hang ? null : code, peer: call.getPeer(), metadata: call.metadata.getMap(),
                              at: performance.now() / 1000}));
  if (!hang) reply(code ? {code, details, metadata: delay && withRetryInfo(code, delay)} : null, response);
}

const server = new grpc.Server(options);
server.addService({
  exportLogs: {
    path: "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
    requestDeserialize: bytes => ExportLogsServiceRequest.decode(bytes),
    responseSerialize: response => Buffer.from(ExportLogsServiceResponse.encode(response).finish()),
  },
}, {exportLogs});
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => console.log(port));

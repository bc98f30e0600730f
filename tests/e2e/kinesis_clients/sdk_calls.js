// Has the Node.js SDK fill a stream and subscribe to it, and prints what it sees. Its argument is the endpoint.
const { Kinesis } = require("@aws-sdk/client-kinesis");

const print = (members) => console.log(JSON.stringify({ client: "node", ...members }));

async function main() {
  const client = new Kinesis({ endpoint: process.argv[2] });
  await client.createStream({ StreamName: "node", ShardCount: 1 });
  const { StreamARN } = (await client.describeStreamSummary({ StreamName: "node" })).StreamDescriptionSummary;
  const { ConsumerARN } = (await client.registerStreamConsumer({ StreamARN, ConsumerName: "c" })).Consumer;
  const { EventStream } = await client.subscribeToShard(
    { ConsumerARN, ShardId: "shardId-000000000000", StartingPosition: { Type: "LATEST" } });
  await client.putRecord({ StreamARN, Data: Uint8Array.from({ length: 300000 }, (_, i) => i), PartitionKey: "k" });
  try {
    for await (const event of EventStream) {
      for (const record of event.SubscribeToShardEvent.Records) {
        print({ data: Buffer.from(record.Data).toString("base64"), key: record.PartitionKey,
                arrival: record.ApproximateArrivalTimestamp.getTime() });
        await client.deregisterStreamConsumer({ ConsumerARN });
      }
    }
  } catch (error) {
    print({ error: error.name });
  }
  client.destroy();
}

main();

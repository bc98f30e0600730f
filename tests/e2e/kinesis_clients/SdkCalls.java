import com.amazonaws.client.builder.AwsClientBuilder.EndpointConfiguration;
import com.amazonaws.services.kinesis.AmazonKinesis;
import com.amazonaws.services.kinesis.AmazonKinesisClientBuilder;
import com.amazonaws.services.kinesis.model.AmazonKinesisException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Base64;
import java.util.Date;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import software.amazon.awssdk.core.SdkBytes;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClient;
import software.amazon.awssdk.services.kinesis.KinesisClient;
import software.amazon.awssdk.services.kinesis.model.KinesisException;
import software.amazon.awssdk.services.kinesis.model.SubscribeToShardEvent;
import software.amazon.awssdk.services.kinesis.model.SubscribeToShardResponseHandler;

/** Has each Java client fill a stream and read it back, and prints what they see. Its argument is the endpoint. */
public class SdkCalls {
  static final String SHARD = "shardId-000000000000";
  static final byte[] DATA = new byte[300_000];

  static void print(String client, ByteBuffer data, String key, Instant arrival) {
    byte[] bytes = new byte[data.remaining()];
    data.get(bytes);
    System.out.printf("{\"client\":\"%s\",\"data\":\"%s\",\"key\":\"%s\",\"arrival\":%d}%n", client,
        Base64.getEncoder().encodeToString(bytes), key, arrival.toEpochMilli());
  }

  static void printError(String client, Throwable error) {
    System.out.printf("{\"client\":\"%s\",\"error\":\"%s\"}%n", client, error.getClass().getSimpleName());
  }

  static void useSdk1(String endpoint, Instant start) {
    AmazonKinesis client = AmazonKinesisClientBuilder.standard()
        .withEndpointConfiguration(new EndpointConfiguration(endpoint, "eu-west-1")).build();
    client.createStream("sdk1", 1);
    client.putRecord("sdk1", ByteBuffer.wrap(DATA), "k");
    String iterator = client.getShardIterator(new com.amazonaws.services.kinesis.model.GetShardIteratorRequest()
        .withStreamName("sdk1").withShardId(SHARD).withShardIteratorType("AT_TIMESTAMP")
        .withTimestamp(Date.from(start))).getShardIterator();
    client.getRecords(new com.amazonaws.services.kinesis.model.GetRecordsRequest().withShardIterator(iterator))
        .getRecords().forEach(record -> print("sdk1", record.getData(), record.getPartitionKey(),
            record.getApproximateArrivalTimestamp().toInstant()));
    try {
      client.describeStream("absent");
    } catch (AmazonKinesisException error) {
      printError("sdk1", error);
    }
  }

  static void useSync(URI endpoint, Instant start) {
    KinesisClient client = KinesisClient.builder().endpointOverride(endpoint).build();
    client.createStream(request -> request.streamName("sync").shardCount(1));
    client.putRecords(request -> request.streamName("sync")
        .records(entry -> entry.data(SdkBytes.fromByteArray(DATA)).partitionKey("k")));
    String iterator = client.getShardIterator(request -> request.streamName("sync").shardId(SHARD)
        .shardIteratorType("AT_TIMESTAMP").timestamp(start)).shardIterator();
    client.getRecords(request -> request.shardIterator(iterator)).records().forEach(record ->
        print("sync", record.data().asByteBuffer(), record.partitionKey(), record.approximateArrivalTimestamp()));
    try {
      client.describeStream(request -> request.streamName("absent"));
    } catch (KinesisException error) {
      printError("sync", error);
    }
  }

  static void useAsync(URI endpoint, Instant start) {
    KinesisAsyncClient client = KinesisAsyncClient.builder().endpointOverride(endpoint).build();
    client.createStream(request -> request.streamName("async").shardCount(1)).join();
    String stream = client.describeStreamSummary(request -> request.streamName("async")).join()
        .streamDescriptionSummary().streamARN();
    String consumer = client.registerStreamConsumer(request -> request.streamARN(stream).consumerName("c")).join()
        .consumer().consumerARN();
    client.putRecord(request -> request.streamARN(stream).data(SdkBytes.fromByteArray(DATA)).partitionKey("k")).join();

    CompletableFuture<Void> received = new CompletableFuture<>();
    SubscribeToShardResponseHandler handler = SubscribeToShardResponseHandler.builder()
        .onError(received::completeExceptionally)
        .subscriber(event -> ((SubscribeToShardEvent) event).records().forEach(record -> {
          print("async", record.data().asByteBuffer(), record.partitionKey(), record.approximateArrivalTimestamp());
          received.complete(null);
        })).build();
    CompletableFuture<Void> subscription = client.subscribeToShard(request -> request.consumerARN(consumer)
        .shardId(SHARD).startingPosition(position -> position.type("AT_TIMESTAMP").timestamp(start)), handler);
    received.join();
    client.deregisterStreamConsumer(request -> request.consumerARN(consumer)).join();
    try {
      subscription.join();
    } catch (CompletionException error) {
      printError("async", error.getCause());
    }
  }

  public static void main(String[] arguments) {
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    for (int i = 0; i < DATA.length; ++i) DATA[i] = (byte) i;
    useSdk1(arguments[0], Instant.now());
    useSync(URI.create(arguments[0]), Instant.now());
    useAsync(URI.create(arguments[0]), Instant.now());
    System.exit(0);
  }
}

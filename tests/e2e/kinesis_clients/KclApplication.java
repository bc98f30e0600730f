import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.UUID;
import software.amazon.awssdk.services.cloudwatch.CloudWatchAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClient;
import software.amazon.kinesis.common.ConfigsBuilder;
import software.amazon.kinesis.common.KinesisClientUtil;
import software.amazon.kinesis.coordinator.CoordinatorConfig;
import software.amazon.kinesis.coordinator.Scheduler;
import software.amazon.kinesis.exceptions.InvalidStateException;
import software.amazon.kinesis.exceptions.ShutdownException;
import software.amazon.kinesis.leases.LeaseManagementConfig;
import software.amazon.kinesis.lifecycle.events.InitializationInput;
import software.amazon.kinesis.lifecycle.events.LeaseLostInput;
import software.amazon.kinesis.lifecycle.events.ProcessRecordsInput;
import software.amazon.kinesis.lifecycle.events.ShardEndedInput;
import software.amazon.kinesis.lifecycle.events.ShutdownRequestedInput;
import software.amazon.kinesis.processor.RecordProcessorCheckpointer;
import software.amazon.kinesis.processor.ShardRecordProcessor;

/**
 * Prints the records of the stream "logs", which must be JSON, until its standard input ends. Its arguments are the
 * endpoint of Kinesis, that of DynamoDB and CloudWatch, and "quick" for short timers.
 */
public class KclApplication implements ShardRecordProcessor {
  private static volatile boolean isStopping;
  private String shard;

  @Override
  public void initialize(InitializationInput input) {
    shard = input.shardId();
  }

  @Override
  public void processRecords(ProcessRecordsInput input) {
    input.records().forEach(record -> print("\"data\":" + StandardCharsets.UTF_8.decode(record.data())));
    checkpoint(input.checkpointer());
  }

  @Override
  public void shardEnded(ShardEndedInput input) {
    checkpoint(input.checkpointer());
    print("\"ended\":true");
  }

  @Override
  public void shutdownRequested(ShutdownRequestedInput input) {
    checkpoint(input.checkpointer());
  }

  @Override
  public void leaseLost(LeaseLostInput input) {
    if (!isStopping) print("\"lost\":true");
  }

  private void print(String member) {
    System.out.println("{\"shard\":\"" + shard + "\"," + member + "}");
  }

  private static void checkpoint(RecordProcessorCheckpointer checkpointer) {
    try {
      checkpointer.checkpoint();
    } catch (InvalidStateException | ShutdownException error) {
      throw new IllegalStateException(error);
    }
  }

  public static void main(String[] arguments) throws Exception {
    URI others = URI.create(arguments[1]);
    ConfigsBuilder configs = new ConfigsBuilder("logs", "reader",
        KinesisClientUtil.createKinesisAsyncClient(
            KinesisAsyncClient.builder().endpointOverride(URI.create(arguments[0]))),
        DynamoDbAsyncClient.builder().endpointOverride(others).build(),
        CloudWatchAsyncClient.builder().endpointOverride(others).build(),
        UUID.randomUUID().toString(), KclApplication::new);
    CoordinatorConfig coordinator = configs.coordinatorConfig();
    LeaseManagementConfig leases = configs.leaseManagementConfig();
    // Otherwise it asks EC2's metadata service what machine it is on, whatever AWS_EC2_METADATA_DISABLED says.
    leases.workerUtilizationAwareAssignmentConfig().disableWorkerMetrics(true);
    if (arguments[2].equals("quick")) {
      // The failover time stays, since a busy machine would lose its leases.
      coordinator.parentShardPollIntervalMillis(200).shardConsumerDispatchPollIntervalMillis(200);
      leases.leaseAssignmentIntervalMillis(1000L).shardSyncIntervalMillis(1000);
    }

    Scheduler scheduler = new Scheduler(configs.checkpointConfig(), coordinator, leases, configs.lifecycleConfig(),
        configs.metricsConfig(), configs.processorConfig(), configs.retrievalConfig());
    new Thread(scheduler).start();
    System.in.readAllBytes();
    isStopping = true;
    System.exit(scheduler.startGracefulShutdown().get() ? 0 : 1);
  }
}

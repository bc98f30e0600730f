<!-- AWS's own Kinesis clients for Java, which ./dev fetches for the tests. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lagline</groupId>
  <artifactId>kinesis-clients</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <!-- It brings the SDK 2. -->
    <dependency>
      <groupId>software.amazon.kinesis</groupId>
      <artifactId>amazon-kinesis-client</artifactId>
      <version>3.1.3</version>
    </dependency>
    <dependency>
      <groupId>com.amazonaws</groupId>
      <artifactId>aws-java-sdk-kinesis</artifactId>
      <version>1.12.788</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>2.0.13</version>
    </dependency>
  </dependencies>
</project>

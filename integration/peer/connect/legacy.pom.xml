<?xml version="1.0" encoding="UTF-8"?>
<!-- The last connector of Debezium 1.x, as a plug-in of the worker. Nothing is built: .ci/install-peers copies its jars. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.ctcast</groupId>
  <artifactId>legacy-debezium-peer</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-sqlserver</artifactId>
      <version>1.9.8.Final</version>
    </dependency>
  </dependencies>
</project>

package connect

import (
	"fmt"
	"net/url"
)

// Debezium returns the configuration of a SQL Server connector that reads the
// database of a sqlserver:// URL into topics of six partitions whose names
// start with prefix. What is not needed to run is left at Debezium's defaults.
func Debezium(sourceURL, brokers, prefix string) (map[string]string, error) {
	source, err := url.Parse(sourceURL)
	if err != nil {
		return nil, fmt.Errorf("read the source's URL: %w", err)
	}
	password, _ := source.User.Password()
	return map[string]string{
		"connector.class":   "io.debezium.connector.sqlserver.SqlServerConnector",
		"database.hostname": source.Hostname(),
		"database.port":     source.Port(),
		"database.user":     source.User.Username(),
		"database.password": password,
		"database.names":    source.Query().Get("database"),
		"driver.encrypt":    "false",
		"topic.prefix":      prefix,

		"topic.creation.default.partitions":               "6",
		"topic.creation.default.replication.factor":       "1",
		"schema.history.internal.kafka.bootstrap.servers": brokers,
		"schema.history.internal.kafka.topic":             "history." + prefix,
	}, nil
}

// LegacyVersion is the release of Debezium that legacy.pom.xml names.
const LegacyVersion = "1.9.8"

// AsLegacy turns a configuration from Debezium into one for LegacyVersion.
func AsLegacy(config map[string]string) {
	for name, old := range map[string]string{
		"topic.prefix": "database.server.name", "database.names": "database.dbname", "driver.encrypt": "database.encrypt",
		"schema.history.internal.kafka.bootstrap.servers": "database.history.kafka.bootstrap.servers",
		"schema.history.internal.kafka.topic":             "database.history.kafka.topic",
		"table.include.list":                              "table.whitelist",
	} {
		if value, set := config[name]; set {
			config[old] = value
			delete(config, name)
		}
	}
	config["connector.plugin.version"] = LegacyVersion + ".Final"
}
